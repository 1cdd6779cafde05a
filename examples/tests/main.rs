//! The example programs, and what they share. Tests that need kubectl or kube-apiserver are ignored.
#![cfg(test)]

mod apiserver;
mod common;
mod explain;
mod formats;
mod gateway;
mod isolation;
mod kube_adapter;
mod manifest;
mod mounts_e2e;
mod programs;
mod rbac;
mod registry;
mod request_audit;
mod tables;
mod target_flags;
mod tutorial;
mod van_controller;
mod ws;
