#include "clients/google.h"

#include <dlfcn.h>
#include <fmt/format.h>

namespace leafcutter::google_cloud {

Result<const Module*> load_module() {
  // Never closed, since gRPC's threads outlive its connections.
  void* const library = dlopen("libleafcutter-google.so", RTLD_NOW | RTLD_LOCAL);
  void* const module = library != nullptr ? dlsym(library, "leafcutter_google_module") : nullptr;
  if (module != nullptr) return static_cast<const Module*>(module);
  // NOLINTNEXTLINE(concurrency-mt-unsafe): the C library keeps one message for each thread.
  return halt(fmt::format("the module for BigQuery cannot be loaded: {}", dlerror()),
              "keep it beside the program or in ../lib/leafcutter; it is built unless "
              "LEAFCUTTER_BIGQUERY is off");
}

}  // namespace leafcutter::google_cloud
