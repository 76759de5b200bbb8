// Conversions between Thrift's generated types and ours.
#pragma once

#include <Sluice.h>
#include <thrift/transport/TBufferTransports.h>

#include <memory>
#include <vector>

#include "net/rpc/calls.h"
#include "net/thrift/link.h"
#include "sluice/error.h"

namespace sluice {

wire::Welcome ToWire(const Welcome& welcome);
wire::Rows ToWire(const RowsCall& call);
wire::Sample ToWire(const SampleCall& call);
wire::Table ToWire(const TableCall& call);
wire::Refusal ToWire(const Error& error);

Welcome FromWire(const wire::Welcome& welcome);
RowsCall FromWire(const wire::Rows& call);
SampleCall FromWire(const wire::Sample& call);
TableCall FromWire(const wire::Table& call);
Error FromWire(const wire::Refusal& refusal);

// Holds one message on its way in and one on its way out, for generated code to work on.
class Mailbox {
 public:
  using Protocol = std::shared_ptr<apache::thrift::protocol::TProtocol>;

  Mailbox();

  const Protocol& in() const { return in_; }
  const Protocol& out() const { return out_; }

  void Receive(Link& link);
  // Writes the outgoing message to `link`, which the caller flushes.
  void Post(Link& link);

 private:
  std::vector<std::byte> received_;
  std::shared_ptr<apache::thrift::transport::TMemoryBuffer> in_buffer_;
  std::shared_ptr<apache::thrift::transport::TMemoryBuffer> out_buffer_;
  Protocol in_;
  Protocol out_;
};

}  // namespace sluice
