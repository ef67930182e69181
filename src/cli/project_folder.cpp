#include "cli/project_folder.h"

#include <fcntl.h>
#include <fmt/format.h>

#include <algorithm>
#include <random>

#include "base/text.h"
#include "clients/file.h"
#include "dbt/project.h"

namespace leafcutter::cli {
namespace {

namespace fs = std::filesystem;
using dbt::Step;

Failure failure_of(const fs::filesystem_error& error) {
  return halt(fmt::format("cannot use {}: {}", error.path1().string(), error.code().message()),
              "give dbt a folder that you may write to");
}

/// A link, or anything else that is no plain file, is the user's: it reads as empty.
Result<std::string> read_text(const fs::directory_entry& entry) {
  if (entry.is_symlink() || !entry.is_regular_file()) return "";
  LC_ASSIGN(const File file, File::open(entry.path(), O_RDONLY));
  return file.read_at(0, entry.file_size());
}

Result<> replace(const fs::path& path, std::string_view text) {
  fs::create_directories(path.parent_path());
  const fs::path draft = fmt::format("{}.{:08x}.new", path.string(), std::random_device()());
  LC_ASSIGN(const File file, File::open(draft, O_WRONLY | O_CREAT | O_EXCL));
  LC_TRY(file.write(text));
  fs::rename(draft, path);
  return {};
}

}  // namespace

Result<dbt::Files> read_project(const fs::path& folder) try {
  dbt::Files files;
  if (!fs::exists(folder)) return files;
  const auto read = [&](const fs::directory_entry& entry) -> Result<> {
    const fs::path extension = entry.path().extension();
    if (extension == ".sql" || extension == ".yml" || extension == ".jsonc" ||
        entry.path().filename() == ".gitignore") {
      LC_ASSIGN(files[entry.path().lexically_relative(folder).string()], read_text(entry));
    }
    return {};
  };
  for (const auto& entry : fs::directory_iterator(folder)) LC_TRY(read(entry));
  for (const std::string_view below : dbt::generated_folders) {
    if (!fs::exists(folder / below)) continue;
    // A write would follow a linked folder, so the files in it must be known.
    for (const auto& entry : fs::recursive_directory_iterator(
             folder / below, fs::directory_options::follow_directory_symlink)) {
      LC_TRY(read(entry));
    }
  }
  return files;
} catch (const fs::filesystem_error& error) {
  return failure_of(error);
}

Result<> update_project(const fs::path& folder, std::span<const dbt::FileStep> steps) try {
  for (const auto& [name, step, text] : steps) {
    const fs::path path = folder / name;
    const std::string shown = printable(path.string());
    if (step == Step::write) {
      LC_TRY(replace(path, text));
    } else if (step == Step::remove) {
      fs::remove(path);
      const fs::path parent = path.parent_path();
      if (!fs::is_symlink(parent) && fs::is_empty(parent)) fs::remove(parent);
      fmt::println(
          "removed {}, which is no longer generated{}", shown,
          path.extension() == ".sql" ? "; what dbt built from it stays until you drop it" : "");
    } else if (step == Step::leave_edited) {
      fmt::println(
          "left {}, which you edited; for the new version, move it away and run this again", shown);
    } else if (step == Step::leave_obsolete) {
      fmt::println(
          "left {}, which you edited or copied; no such file is generated now, so remove it "
          "if it refers to one that is gone",
          shown);
    }
  }
  const auto count = [&](Step step) {
    return std::ranges::count(steps, step, &dbt::FileStep::step);
  };
  fmt::println("{} written, {} up to date; run dbt build in {}", count(Step::write),
               count(Step::none), printable(folder.string()));
  return {};
} catch (const fs::filesystem_error& error) {
  return failure_of(error);
}

}  // namespace leafcutter::cli
