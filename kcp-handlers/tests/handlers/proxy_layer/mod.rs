//! The proxy layer in the whole stack, on a mock transport.

mod bindings;
mod discovery;
mod identity;
mod mock;
mod requests;
mod responses;
mod streams;
