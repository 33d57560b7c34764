project "shop" {}

ready "acme_service.database" {
  url = self.url
}
