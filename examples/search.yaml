# Keeps a search index of the published products, in Elasticsearch or OpenSearch.
name: search

source:
  uri: ${MONGODB_URI}

collections:
  shop.products:
    where: { status: published }        # a product that is withdrawn leaves the index
    exclude: [cost, supplier]

sinks:
  search:
    type: elasticsearch
    url: ${SEARCH_URL:-http://localhost:9200}
    target: products                    # the alias to search
    mappings:                           # change these, and a new index is built behind the alias
      properties:
        description: { type: text, analyzer: english }
        price: { type: scaled_float, scaling_factor: 100 }

# POST /products/_search
#   {"query": {"match": {"name": {"query": "expresso", "fuzziness": "AUTO"}}}}
#   {"query": {"match_phrase": {"description": "stainless steel"}}}
