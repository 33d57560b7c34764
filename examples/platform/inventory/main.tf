variable "vpc" {
  type = string
}

resource "trueform_file" "hosts" {
  path    = "out/${terraform.workspace}.json"
  content = jsonencode({ vpc = var.vpc })
}

output "path" {
  value = trueform_file.hosts.path
}
