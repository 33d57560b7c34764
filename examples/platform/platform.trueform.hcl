# A CloudFormation stack, a Helm release, some manifests and a root module, deployed together.

# Unbound: it goes to the current Kubernetes context, and wherever the AWS SDK's own chain leads.
environment "dev" {
  values = { replicas = 1 }
}

environment "prod" {
  kube_context = "prod"
  aws_profile  = "prod"
  values       = { replicas = 3 }
}

component "network" {
  phase "stack" {
    step "cfn-deploy" {
      template   = "network.yaml"
      parameters = { Cidr = "10.0.0.0/16" }
    }
  }
}

component "cache" {
  phase "chart" {
    step "helm-upgrade" {
      release          = "cache"
      namespace        = "shop-cache"
      create_namespace = true
      chart            = "./cache"
      values = {
        vpc      = component.network.outputs.VpcId
        replicas = env.values.replicas
      }
    }
  }
}

component "web" {
  depends_on = ["cache"]

  phase "deploy" {
    step "kubectl-apply" {
      stack     = "web"
      manifests = "k8s"
      delete    = "owned-only"
    }
  }
}

component "inventory" {
  phase "deploy" {
    step "reconcile" {
      dir       = "inventory"
      workspace = env.name
      variables = { vpc = component.network.outputs.VpcId }
    }
  }
}
