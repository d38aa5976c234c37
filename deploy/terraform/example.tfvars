project = "my-project"
region  = "europe-west4"
release = "0.6.0"

parameters = {
  format       = "voc"
  input        = "gs://my-images/VOC2012"
  layout       = "gs://my-images/layout.json"
  max_rejected = "0.5%"
  max_removed  = "5%"
}
