//! `/healthz` and `/readyz`, for whatever supervises the daemon.

use std::net::SocketAddr;
use std::sync::Arc;

use anyhow::{Context, Result};
use async_nats::Client;
use async_nats::connection::State;
use axum::Router;
use axum::http::StatusCode;
use axum::routing::get;
use parking_lot::Mutex;

/// The daemon is ready while its service has started and is connected.
#[derive(Clone, Default)]
pub struct Health(Arc<Mutex<Option<Client>>>);

impl Health {
    /// Without an address nothing is served.
    pub async fn serve(address: Option<SocketAddr>) -> Result<Self> {
        let health = Self::default();
        if let Some(address) = address {
            let listener = tokio::net::TcpListener::bind(address).await;
            let listener =
                listener.with_context(|| format!("cannot listen on {address}: pass another --http"))?;
            let state = health.clone();
            let routes = Router::new()
                .route("/healthz", get(async || "ok\n"))
                .route("/readyz", get(async move || state.readiness()));
            tokio::spawn(axum::serve(listener, routes).into_future());
        }
        Ok(health)
    }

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
