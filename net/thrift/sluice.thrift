// Sluice's servers speak Thrift's binary protocol in frames: a 32-bit big-endian length, and then a
// message of at most 64 KiB. A stock client with a framed transport can call `hello` and `status`.
//
// The other calls move gigabytes, which as `binary` fields would be copied three times and held
// whole at both ends. So their bytes follow the call, and precede its reply, as an *attachment*:
// frames whose length has its top bit set, of at most 256 MiB each. An empty one means that the
// server is still working. Numbers in attachments are little-endian, and a varint has seven bits in
// each byte, lowest first. Any call may be repeated, and has its effect once.

namespace cpp sluice.wire

enum Protocol { VERSION = 1 }

enum Role { FEATURES = 0, BATCHES = 1, TABLE = 2 }

enum Reason {
  USAGE = 0,    // The call is malformed, or not for this server.
  INPUT = 1,    // The data sets differ.
  DAMAGED = 2,  // The server's copy is.
  BUDGET = 3,
  SYSTEM = 4,
  BUSY = 5,     // Try again.
}

// The server closes the connection after one.
exception Refusal {
  1: Reason reason
  2: string message
}

struct Hello {
  1: i32 protocol
  2: string token
  3: string dataset            // Its digest, or empty for any.
  4: i32 silence_milliseconds  // After which the client gives the server up.
}

struct Welcome {
  1: i32 protocol
  2: Role role
  3: i32 shard
  4: i32 shards
  5: i64 most_request_bytes
  6: bool in_memory  // It has no rows to read from the disk.
  7: bool holds_parts
}

struct Counter {
  1: string name
  2: i64 value
}

struct Status {
  1: string dataset
  2: string health
  3: double uptime_seconds
  4: list<Counter> counters
}

struct Part {
  1: i32 index
  2: i64 halo_limit  // -1 for none.
}

// For rows, the request is a varint for each node: how far it is past the one before. The answer is
// their rows, as they are stored.
//
// For sums, it is lists of nodes: a varint count, then the nodes likewise from 0, each followed by
// a float32 if the call is `weighted`. The answer is a float32 row for each list.
struct Rows {
  1: bool sums
  2: i64 request_bytes
  3: bool narrow  // float32 rows are rounded to bfloat16 first.
  4: bool weighted
  5: optional Part part  // It has all the nodes.
}

struct Hop {
  1: i32 fanout
  2: i32 rule  // As in engine/batch/hop_spec.h.
  3: bool roots
  4: bool weights
  // Only with `Links`: the hop draws among the edges and their reverses, and sends their relations.
  5: optional bool relations
}

// The seeds are training links, and the graph lacks those that are held out.
struct Links {
  1: double valid_share  // With both shares 0, the data set's own triples are held out.
  2: double test_share
  3: i64 seed
  4: i32 negatives
  // In place of `negatives`, for a run that splits links by their ids and not by the first release's
  // rules. A server that knows only those rules then refuses the call, and sends no held-out link.
  5: optional i32 negatives_by_ids
}

struct Typed {
  1: i32 task  // An index into the data set's tasks.
  2: list<i32> fanouts  // For each hop in turn, the fan-out of each edge type.
  3: bool uniform  // Draw from all the past, and not the latest edges.
}

// For a job that mixes parts. A node has the same neighbours in all the shares of a step.
struct Mix {
  1: i32 parts  // The most parts that share a step of training. 0 if the batches are not by parts.
  // In place of the call's `shares`, which is 0. A server that cannot mix then refuses the call.
  2: i32 shares
}

// The answer is a uint64, and then that many of the first of `batches`, as engine/batch/codec.h
// or typed_codec.h writes them.
struct Sample {
  1: i32 split  // Train, valid or test.
  2: i32 batch_size
  3: i32 shares  // Of each step.
  4: list<Hop> hops
  5: i64 key
  6: optional Part part
  7: list<i64> batches
  8: bool by_source
  9: optional Links links
  10: bool all_nodes  // The seeds are these, in order, and not the split's.
  11: bool takes_rows  // The last hop only fetches the rows of the hop before.
  12: optional Typed typed  // For a typed data set, in place of `hops`.
  20: optional Mix mix
}

// A table server has the rows whose number leaves its shard as the remainder, and numbers them from
// 0. READ and ADD bring `rows` ascending uint64 numbers, within most_request_bytes together with
// their rows. READ answers with the rows, and ADD goes on with the float32 to add to them;
// but momentum's velocities replace those that are there.
enum Action {
  OPEN = 0,  // Starts a session from `checkpoint`, and ends the one before. 0 is a new table.
  READ = 1,
  ADD = 2,   // Does nothing unless `sequence` is above the last from this `writer`.
  SAVE = 3,  // As `checkpoint`. The one before it stays whole until the next ADD.
}

// As in storage/table/table_shape.h, for the whole table.
struct Shape {
  1: i64 rows
  2: i32 dim
  3: i32 optimiser
  4: i64 random_rows
  5: double bound
  6: i64 key
}

// A call of any session but the open one is refused as INPUT.
struct Table {
  1: Action action
  2: i64 session
  3: string id  // Sixteen hex digits that name the table.
  4: Shape shape
  5: i64 checkpoint
  6: i64 rows
  7: i32 writer
  8: i64 sequence
}

service Sluice {
  // The first call on a connection.
  Welcome hello(1: Hello hello) throws (1: Refusal refusal)
  Status status() throws (1: Refusal refusal)
  void rows(1: Rows call) throws (1: Refusal refusal)
  void sample(1: Sample call) throws (1: Refusal refusal)
  void table(1: Table call) throws (1: Refusal refusal)
}
