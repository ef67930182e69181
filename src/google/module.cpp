// One file, since Google's headers take long to compile.

#include <google/cloud/bigquery/storage/v1/bigquery_write_client.h>
#include <google/cloud/common_options.h>
#include <google/cloud/credentials.h>
#include <google/cloud/grpc_options.h>
#include <google/cloud/oauth2/access_token_generator.h>

#include <mutex>
#include <optional>

#include "clients/google.h"
#include "formats/row_fields.h"

namespace leafcutter::google_cloud {
namespace {

namespace cloud = google::cloud;
namespace storage = cloud::bigquery::storage::v1;
using WriteClient = cloud::bigquery_storage_v1::BigQueryWriteClient;

Status status_of(cloud::StatusCode code, std::string message) {
  return {static_cast<Code>(code), cloud::StatusCodeToString(code), std::move(message)};
}

cloud::Options trusting(const std::string& authorities) {
  cloud::Options options;
  if (!authorities.empty()) options.set<cloud::CARootsFilePathOption>(authorities);
  return options;
}

class TokenSource final : public Credentials {
 public:
  TokenSource(std::string key, const std::string& authorities)
      : key_(std::move(key)), options_(trusting(authorities)) {}

  std::expected<Token, Status> token() override {
    try {
      auto token = generator().GetToken();
      if (token)
        return Token{std::move(token->token), std::chrono::floor<Duration>(token->expiration)};
      return std::unexpected(status_of(token.status().code(), token.status().message()));
    } catch (const std::exception& error) {
      // The library's JSON parser throws on a file whose fields have other types than it expects.
      return std::unexpected(status_of(cloud::StatusCode::kInvalidArgument, error.what()));
    }
  }

 private:
  cloud::oauth2::AccessTokenGenerator& generator() {
    const std::scoped_lock guard(mutex_);
    if (!generator_) {
      generator_ = cloud::oauth2::MakeAccessTokenGenerator(
          key_.empty() ? *cloud::MakeGoogleDefaultCredentials(options_)
                       : *cloud::MakeServiceAccountCredentials(key_, options_));
    }
    return *generator_;
  }

  std::string key_;
  cloud::Options options_;
  std::mutex mutex_;
  std::shared_ptr<cloud::oauth2::AccessTokenGenerator> generator_;
};

std::unique_ptr<Credentials> make_credentials(const std::string& key,
                                              const std::string& authorities) {
  return std::make_unique<TokenSource>(key, authorities);
}

cloud::Options connection_options(const StreamSetup& setup) {
  cloud::Options options = trusting(setup.authorities);
  grpc::ChannelArguments channel;
  // Else a new stream could share the connection that has just stalled, or inherit its backoff.
  channel.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  // gRPC would keep a copy of each request to send again.
  channel.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
  // This is also the socket's timeout. To cancel a call does not end a write that TCP holds up.
  channel.SetInt(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, static_cast<int>(setup.timeout.count()));
  // The credentials are always named, since without any the library looks for Google's defaults.
  if (setup.emulator.empty()) {
    options.set<cloud::UnifiedCredentialsOption>(
        cloud::MakeAccessTokenCredentials(setup.token.text, setup.token.expires));
  } else {
    channel.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
    options.set<cloud::EndpointOption>(setup.emulator);
    options.set<cloud::UnifiedCredentialsOption>(cloud::MakeInsecureCredentials());
  }
  options.set<cloud::GrpcChannelArgumentsNativeOption>(channel);
  options.set<cloud::GrpcNumChannelsOption>(1);
  options.set<cloud::UserAgentProductsOption>({"leafcutter"});
  options.set<cloud::CustomHeadersOption>({{"x-goog-request-params", setup.routing}});
  return options;
}

void describe_rows(google::protobuf::DescriptorProto& message) {
  using Descriptor = google::protobuf::FieldDescriptorProto;
  message.set_name("Change");
  for (const formats::row::Field& field : formats::row::fields) {
    Descriptor& described = *message.add_field();
    described.set_name(field.name);
    described.set_number(message.field_size());
    described.set_label(Descriptor::LABEL_OPTIONAL);
    described.set_type(field.type == formats::row::Type::timestamp ? Descriptor::TYPE_INT64
                                                                   : Descriptor::TYPE_STRING);
  }
}

storage::AppendRowsRequest request_of(const std::string& write_stream, bool has_schema,
                                      std::string rows) {
  using Data = storage::AppendRowsRequest::ProtoData;
  storage::AppendRowsRequest request;
  request.set_write_stream(write_stream);
  Data& data = *request.mutable_proto_rows();
  if (has_schema) describe_rows(*data.mutable_writer_schema()->mutable_proto_descriptor());
  // On the wire this is the field `rows`, without a string for each row.
  data.mutable_unknown_fields()->AddLengthDelimited(Data::kRowsFieldNumber, std::move(rows));
  return request;
}

AppendReply reply_of(const storage::AppendRowsResponse& response) {
  const auto code = static_cast<cloud::StatusCode>(response.error().code());
  AppendReply reply{status_of(code, response.error().message())};
  for (const google::protobuf::Any& detail : response.error().details()) {
    if (storage::StorageError cause; detail.UnpackTo(&cause)) {
      reply.status.name += " (" + storage::StorageError::StorageErrorCode_Name(cause.code()) + ")";
    }
  }
  for (const storage::RowError& error : response.row_errors()) {
    reply.row_errors.push_back({static_cast<std::size_t>(error.index()), error.message()});
  }
  return reply;
}

class Stream final : public AppendStream {
 public:
  explicit Stream(const StreamSetup& setup)
      : client_(cloud::bigquery_storage_v1::MakeBigQueryWriteConnection(connection_options(setup))),
        call_(client_.AsyncAppendRows()) {}

  ~Stream() override {
    if (!is_started_ || end_) return;
    call_->Cancel();
    call_->Finish().wait();
  }

  bool send(const std::string& write_stream, std::string rows, Duration timeout) override {
    if (!std::exchange(is_started_, true)) can_read_ = can_write_ = await(call_->Start(), timeout);
    if (!can_write_) return false;
    const bool is_new_table = std::exchange(described_, write_stream) != write_stream;
    // gRPC has its own copy by the end of this statement, so the rows are not held twice.
    auto written = call_->Write(request_of(write_stream, is_new_table, std::move(rows)), {});
    return can_write_ = await(std::move(written), timeout);
  }

  std::expected<AppendReply, Status> receive(Duration timeout) override {
    if (can_read_) {
      if (const auto response = await(call_->Read(), timeout)) return reply_of(*response);
      can_read_ = can_write_ = false;
    }
    if (!end_) end_ = finish(timeout);
    return std::unexpected(*end_);
  }

 private:
  /// A deadline would end the call, which is meant to last.
  template <class T>
  T await(cloud::future<T> outcome, Duration timeout) {
    if (outcome.wait_for(timeout) == std::future_status::timeout) {
      has_timed_out_ = true;
      call_->Cancel();
    }
    return outcome.get();
  }

  Status finish(Duration timeout) {
    const cloud::Status status = await(call_->Finish(), timeout);
    if (has_timed_out_) return status_of(cloud::StatusCode::kDeadlineExceeded, "timed out");
    if (status.ok()) return status_of(cloud::StatusCode::kUnavailable, "the stream was closed");
    return status_of(status.code(), status.message());
  }

  WriteClient client_;
  std::unique_ptr<
      cloud::AsyncStreamingReadWriteRpc<storage::AppendRowsRequest, storage::AppendRowsResponse>>
      call_;
  std::string described_;  ///< The write stream that the last schema was sent for.
  bool is_started_ = false;
  bool can_write_ = false;
  bool can_read_ = false;
  bool has_timed_out_ = false;
  std::optional<Status> end_;
};

std::unique_ptr<AppendStream> make_append_stream(const StreamSetup& setup) {
  return std::make_unique<Stream>(setup);
}

}  // namespace
}  // namespace leafcutter::google_cloud

const leafcutter::google_cloud::Module leafcutter_google_module{
    leafcutter::google_cloud::make_credentials, leafcutter::google_cloud::make_append_stream};
