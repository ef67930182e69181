# The compiler and the libraries that the program links.
channels: [conda-forge]
dependencies:
  - gxx_linux-64=14.4.0
  - sysroot_linux-64=2.28
  - cmake=4.4.4
  - ninja=1.13.2
  - ccache=4.14
  - pkg-config=0.29.2
  - libmongoc=1.23.2
  - libsqlite=3.54.1
  - libcurl=8.23.0
  - libhiredis=1.3.0
  - librdkafka=2.14.1
  - libgoogle-cloud-devel=3.3.0
  - libgoogle-cloud-bigquery-devel=3.3.0
  - libgoogle-cloud-oauth2-devel=3.3.0
  - simdjson=4.6.11
  - yaml-cpp=0.8.0
  - cli11=2.7.2
  - spdlog=1.17.0
  - fmt=12.1.0
  - nlohmann_json=3.12.0
  - openssl=3.6.5
  - xxhash=0.8.3
  - gtest=1.17.0
  - gmock=1.17.0
