//! The HTTP listener: `/healthz`, `/readyz` and `/metrics` for anyone, and the console behind its guards.

use std::io::ErrorKind;
use std::net::{Ipv4Addr, TcpListener};
use std::sync::Arc;

use anyhow::{Context, Result};
use async_nats::Client;
use async_nats::connection::State;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::routing::get;
use parking_lot::Mutex;
use prometheus_client::encoding::prometheus_text;

use crate::console;
use crate::settings::{Http, HttpAddress, Settings};

/// The daemon is ready while its service has started and is connected.
#[derive(Clone, Default)]
pub struct Health(Arc<Mutex<Option<Client>>>);

impl Health {
    pub fn set_ready(&self, service: Option<Client>) {
        *self.0.lock() = service;
    }

    fn readiness(&self) -> (StatusCode, &'static str) {
        match self.0.lock().as_ref().map(Client::connection_state) {
            Some(State::Connected) => (StatusCode::OK, "ready\n"),
            _ => (StatusCode::SERVICE_UNAVAILABLE, "not ready\n"),
        }
    }
}

/// Serves until the process ends, on a thread of its own, so that rendering never delays the bus.
pub fn serve(settings: &Settings) -> Result<Health> {
    let health = Health::default();
    let Some(listener) = bind(&settings.http)? else {
        console::withdraw_link(&settings.store.data_dir()?);
        return Ok(health);
    };
    let state = health.clone();
    let routes = console::start(settings, listener.local_addr()?)?
        .route("/healthz", get(async || "ok\n"))
        .route("/readyz", get(async move || state.readiness()))
        .route(
            "/metrics",
            get(async || ([(CONTENT_TYPE, prometheus_text::CONTENT_TYPE)], crate::metrics::render())),
        );
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    listener.set_nonblocking(true)?;
    let serve = async { axum::serve(tokio::net::TcpListener::from_std(listener)?, routes).await };
    std::thread::Builder::new().name("http".into()).spawn(move || {
        if let Err(error) = runtime.block_on(serve) {
            tracing::error!("cannot serve HTTP: {error}");
        }
    })?;
    Ok(health)
}

fn bind(http: &Http) -> Result<Option<TcpListener>> {
    let local = |port| TcpListener::bind((Ipv4Addr::LOCALHOST, port));
    let listener = match http.address {
        Some(HttpAddress::Off) => return Ok(None),
        Some(HttpAddress::At(address)) => TcpListener::bind(address)
            .with_context(|| format!("cannot listen on {address}: pass another --http")),
        // Nobody asked for this port, so a second daemon on the machine takes another.
        None => local(http.local_port)
            .or_else(|error| if error.kind() == ErrorKind::AddrInUse { local(0) } else { Err(error) })
            .with_context(|| format!("cannot listen on 127.0.0.1:{}: pass --http", http.local_port)),
    };
    listener.map(Some)
}
