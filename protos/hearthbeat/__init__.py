"""The gRPC clients and events, generated from the protos beside them."""
