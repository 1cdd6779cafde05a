//! The filters one by one, and the whole stack. Nothing here runs on tokio.

mod authentication;
mod authorization;
mod contract;
mod front;
mod guards;
mod impersonation;
mod limits;
mod outages;
mod revocation;
mod scope;
mod seams;
mod server;
mod stack;
