# The scheduler starts the workflow, the workflow launches the job, and only the job touches data.

locals {
  project_roles = {
    scheduler = "roles/workflows.invoker"
    workflow  = "roles/dataflow.admin" # the least that Google documents for creating jobs
    worker    = "roles/dataflow.worker"
  }
  input_buckets = toset(flatten([for value in values(var.parameters) : regexall("^gs://([^/]+)", value)]))
}

resource "google_service_account" "account" {
  for_each   = local.project_roles
  account_id = "beam-tfrec-${each.key}"
  depends_on = [google_project_service.api]
}

resource "google_project_iam_member" "role" {
  for_each = local.project_roles
  project  = var.project
  role     = each.value
  member   = google_service_account.account[each.key].member
}

data "google_project" "this" {}

# A new project may not have this agent yet, and without it no workflow can be created.
resource "google_workload_identity_service_agent" "workflows" {
  parent     = "projects/${data.google_project.this.number}/locations/global/serviceProducers/workflows.googleapis.com"
  depends_on = [google_project_service.api]
}

# An agent that is made on request does not get its role by itself.
resource "google_project_iam_member" "workflows_agent" {
  project    = var.project
  role       = "roles/workflows.serviceAgent"
  member     = "serviceAccount:service-${data.google_project.this.number}@gcp-sa-workflows.iam.gserviceaccount.com"
  depends_on = [google_workload_identity_service_agent.workflows]
}

resource "google_service_account_iam_member" "workflow_launches_as_worker" {
  service_account_id = google_service_account.account["worker"].name
  role               = "roles/iam.serviceAccountUser"
  member             = google_service_account.account["workflow"].member
}

resource "google_storage_bucket_iam_member" "workflow_reads_template" {
  bucket = google_storage_bucket.jobs.name
  role   = "roles/storage.objectViewer"
  member = google_service_account.account["workflow"].member
}

resource "google_storage_bucket_iam_member" "worker_reads" {
  for_each = local.input_buckets
  bucket   = each.key
  role     = "roles/storage.objectViewer"
  member   = google_service_account.account["worker"].member
}

resource "google_storage_bucket_iam_member" "worker_writes" {
  for_each = { datasets = google_storage_bucket.datasets.name, jobs = google_storage_bucket.jobs.name }
  bucket   = each.value
  role     = "roles/storage.objectAdmin"
  member   = google_service_account.account["worker"].member
}

resource "google_artifact_registry_repository_iam_member" "worker_pulls" {
  repository = local.registry.repository_id
  location   = var.region
  role       = "roles/artifactregistry.reader"
  member     = google_service_account.account["worker"].member
}
