# Every change of a shop in BigQuery. For typed tables: leafcutter dbt analytics, then dbt build.
source:
  uri: ${MONGODB_URI}
collections: [shop.*]
sinks:
  warehouse:
    type: bigquery
    project: ${GOOGLE_CLOUD_PROJECT}
    dataset: shop
    credentials: service-account.json
