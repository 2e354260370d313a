//! The web console. It is a client of the service like any other, and speaks as `operator`.

mod actions;
mod fields;
mod guard;
mod link;
mod live;
mod pages;
mod picture;
mod problem;
mod visit;

use std::net::SocketAddr;
use std::sync::Arc;

use anyhow::Result;
use async_nats::connection::State;
use axum::Router;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::middleware::{from_fn_with_state, map_response};
use axum::routing::get;
use tokio::sync::OnceCell;

use self::actions::act;
pub use self::link::{read as read_link, withdraw as withdraw_link};
use self::problem::Problem;
use crate::bus::client::Client;
use crate::mind::terms::Actor;
use crate::settings::Settings;

struct Console {
    settings: Settings,
    token: String,
    _link: std::fs::File,
    /// Made for the first visitor.
    client: OnceCell<Client>,
}

/// Makes the link to the console at `address` known, and returns the routes.
pub fn start(settings: &Settings, address: SocketAddr) -> Result<Router> {
    let (token, _link) = link::publish(&settings.store.data_dir()?, address)?;
    let console = Arc::new(Console { settings: settings.clone(), token, _link, client: OnceCell::new() });
    let asset = |kind: &'static str, text: &'static str| get(async move || ([(CONTENT_TYPE, kind)], text));
    let routes = Router::new()
        .route("/", get(pages::users))
        .route("/live", get(live::changes))
        .route("/users/{user}", get(pages::overview).post(act))
        .route("/users/{user}/live", get(live::changes))
        .route("/users/{user}/goals", get(pages::goals))
        .route("/users/{user}/goal", get(pages::goal).post(act))
        .route("/users/{user}/graph", get(pages::graph))
        .route("/users/{user}/consents", get(pages::consents).post(act))
        .route("/users/{user}/merges", get(pages::merges).post(act))
        .route("/users/{user}/motivation", get(pages::motivation))
        .route("/users/{user}/predictions", get(pages::predictions).post(act))
        .route("/users/{user}/policy", get(pages::policy))
        .route("/users/{user}/audit", get(pages::audit))
        .fallback(async || Problem::new(StatusCode::NOT_FOUND, "The console has no such page."))
        .layer(from_fn_with_state(console.clone(), guard::admit))
        // The page that asks for the token needs these too.
        .route("/layout.css", asset("text/css", include_str!("assets/layout.css")))
        .route("/parts.css", asset("text/css", include_str!("assets/parts.css")))
        .route("/live.js", asset("text/javascript", include_str!("assets/live.js")))
        .route("/icon.svg", asset("image/svg+xml", include_str!("assets/icon.svg")))
        .layer(map_response(guard::confine));
    Ok(routes.with_state(console))
}

impl Console {
    /// Fails at once while the broker is away, so that no page hangs and no command is sent late.
    async fn client(&self) -> Result<&Client, Problem> {
        let away = |cause: &str| {
            Problem::new(StatusCode::SERVICE_UNAVAILABLE, format!("The broker is out of reach: {cause}."))
        };
        let connect = || Client::connect(&self.settings, "intentd console", Actor::Operator);
        // The lines after the first are advice for a terminal.
        let client = (self.client.get_or_try_init(connect).await)
            .map_err(|error| away(error.to_string().lines().next().unwrap_or_default()))?;
        match client.link.client.connection_state() {
            State::Connected => Ok(client),
            _ => Err(away("the connection was lost, and the daemon is trying again")),
        }
    }
}
