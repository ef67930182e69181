#include <CLI/CLI.hpp>

int main(int argc, char** argv) {
  CLI::App app("Keeps other systems in step with MongoDB.", "leafcutter");
  app.set_version_flag("--version", LEAFCUTTER_VERSION);
  CLI11_PARSE(app, argc, argv);
}
