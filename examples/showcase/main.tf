terraform {
  required_providers {
    showcase = { source = "trueform/showcase" }
  }
}

provider "showcase" {
  root = var.root
}

variable "root" {
  default = "."
}

variable "name" {
  default = "Corner Shop"
}

variable "title" {
  default = "The corner shop"
}

ephemeral "showcase_token" "editor" {}

resource "showcase_site" "shop" {
  name             = provider::showcase::slug("-", var.name)
  title            = var.title
  motto            = "Open all hours" # deprecated, so it draws a warning
  api_key          = "search-key-1234"
  password         = ephemeral.showcase_token.editor.value
  password_version = 1
  settings         = "{ \"fonts\": [\"serif\", \"mono\"], \"colours\": { \"text\": \"black\", \"link\": \"blue\" } }"
  keywords         = ["bread", "milk"]
  location         = [51.5072, -0.1276]
  logo             = { width = 64, height = 32 }
  extra            = { since = 1976, staff = ["Ada", "Grace"] }

  # Nested attributes: single, list, set and map.
  owner = {
    email    = "Ada@example.com"
    profiles = [{ url = "https://example.com/ada" }]
  }
  menu      = [{ url = "/" }, { url = "/about" }]
  friends   = [{ url = "https://a.example" }, { url = "https://b.example", new_tab = true }]
  shortcuts = { home = { url = "/" } }

  # Nested blocks: single, list, set, map and group.
  server {
    options = "{ \"workers\": 2, \"gzip\": true }"
  }
  redirect {
    from = "/old"
    to   = "/about"
  }
  header {
    name  = "Report-To"
    value = "{ \"max_age\": 60, \"group\": \"errors\" }"
  }
  header {
    name  = "NEL"
    value = "{ \"report_to\": \"errors\" }"
  }
  page "index" {
    content  = "<h1>${var.title}</h1>"
    metadata = "{ \"weight\": 1, \"draft\": false }"
  }
  page "about" {
    content = "<p>Since 1976.</p>"
  }
  cache {
    seconds = 60
  }
}

data "showcase_page" "index" {
  site       = showcase_site.shop.name
  depends_on = [showcase_site.shop]
}

output "index" {
  value = data.showcase_page.index.content
}

output "revision" {
  value = showcase_site.shop.revision
}
