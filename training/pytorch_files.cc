#include "training/pytorch_files.h"

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "lithe/safetensors.h"
#include "lithe/status_macros.h"
#include "nlohmann/json.hpp"

namespace lithe::internal {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::json;

// Discarded if it is no file of JSON.
Json ReadJson(const fs::path& path) {
  std::error_code ignored;
  std::ifstream file;
  if (fs::is_regular_file(path, ignored)) file.open(path);
  return Json::parse(file, nullptr, /*allow_exceptions=*/false);
}

// The index in a folder, or else its one file of tensors.
absl::StatusOr<std::string> FindWeights(const fs::path& folder) {
  std::error_code error;
  std::set<std::string> names;
  for (fs::directory_iterator each(folder, error), end; !error && each != end;
       each.increment(error)) {
    names.insert(each->path().filename());
  }
  if (error) {
    return absl::NotFoundError(absl::StrFormat(
        "cannot list %s: %s", folder.string(), error.message()));
  }
  for (const std::string suffix : {".safetensors.index.json", ".safetensors"}) {
    if (names.contains("model" + suffix)) return folder / ("model" + suffix);
    std::vector<std::string> found;
    for (const std::string& name : names) {
      if (absl::EndsWith(name, suffix)) found.push_back(name);
    }
    if (found.size() == 1) return folder / found[0];
    if (found.empty()) continue;
    return absl::InvalidArgumentError(absl::StrFormat(
        "%s holds %s: name one of them, or the .index.json of shards",
        folder.string(), absl::StrJoin(found, ", ")));
  }
  return absl::NotFoundError(
      absl::StrFormat("%s holds no .safetensors file. Save the model with "
                      "safetensors.torch.save_model or save_pretrained",
                      folder.string()));
}

// A new layer's ones or zeros equal those of any other, without a tie.
bool Varies(const Tensor& tensor) {
  const std::vector<double> elements = tensor.ToVector<double>();
  return std::ranges::adjacent_find(elements, std::not_equal_to()) !=
         elements.end();
}

}  // namespace

absl::StatusOr<StateDict> StateDict::Read(const std::string& path) {
  std::string file = path;
  if (std::error_code ignored; fs::is_directory(path, ignored)) {
    LITHE_ASSIGN_OR_RETURN(file, FindWeights(path));
  }
  StateDict state;
  LITHE_RETURN_IF_ERROR(absl::EndsWith(file, ".json") ? state.AddShards(file)
                                                      : state.AddFile(file));
  const Json config = ReadJson(fs::path(file).replace_filename("config.json"));
  const auto tied = config.find("tie_word_embeddings");
  state.ties_output_ = tied != config.end() && *tied == true;
  return state;
}

absl::Status StateDict::AddFile(const std::string& path) {
  LITHE_ASSIGN_OR_RETURN(Safetensors file, ReadSafetensors(path));
  // This is how safetensors.torch.save_model notes the names that it drops.
  aliases_.merge(file.metadata);
  tensors_.merge(file.tensors);
  if (file.tensors.empty()) return absl::OkStatus();
  return absl::DataLossError(
      absl::StrFormat("%s holds \"%s\", and so does another shard", path,
                      file.tensors.begin()->first));
}

absl::Status StateDict::AddShards(const std::string& index) {
  if (std::error_code ignored; !fs::exists(index, ignored)) {
    return absl::NotFoundError("there is no file " + index);
  }
  const Json json = ReadJson(index);
  const auto places = json.find("weight_map");
  if (places == json.end() || !places->is_object() ||
      !std::all_of(places->begin(), places->end(),
                   [](const Json& shard) { return shard.is_string(); })) {
    return absl::DataLossError(
        index +
        " is no index of shards: it needs JSON whose \"weight_map\" gives the "
        "file of each tensor");
  }
  const auto shard_of = places->get<std::map<std::string, std::string>>();
  std::set<std::string> shards;
  for (const auto& [name, shard] : shard_of) shards.insert(shard);
  for (const std::string& shard : shards) {
    if (shard.find('/') != std::string::npos) {
      return absl::DataLossError(absl::StrFormat(
          "%s names the shard \"%s\", which is not in its own folder", index,
          shard));
    }
    LITHE_RETURN_IF_ERROR(AddFile(fs::path(index).replace_filename(shard)));
  }
  for (const auto& [name, shard] : shard_of) {
    if (tensors_.contains(name) || aliases_.contains(name)) continue;
    return absl::DataLossError(absl::StrFormat(
        "%s says that %s holds \"%s\", but it does not", index, shard, name));
  }
  if (const auto notes = json.find("metadata");
      notes != json.end() && notes->is_object()) {
    for (const auto& note : notes->items()) {
      if (note.value().is_string()) aliases_.emplace(note.key(), note.value());
    }
  }
  return absl::OkStatus();
}

const Tensor* StateDict::Take(const std::string& name) {
  auto found = tensors_.find(name);
  if (found == tensors_.end() && aliases_.contains(name)) {
    found = tensors_.find(aliases_.at(name));
  }
  if (found == tensors_.end()) return nullptr;
  used_.insert(found->first);
  return &found->second;
}

std::map<std::string, Tensor> StateDict::Unused() const {
  std::map<std::string, Tensor> unused;
  for (const auto& entry : tensors_) {
    const auto is_twin = [&](const std::string& name) {
      return tensors_.at(name) == entry.second;
    };
    if (!used_.contains(entry.first) &&
        !(std::ranges::any_of(used_, is_twin) && Varies(entry.second))) {
      unused.insert(entry);
    }
  }
  return unused;
}

}  // namespace lithe::internal
