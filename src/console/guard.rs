//! Who may see the console, and what a browser may do with its pages.

use std::net::IpAddr;
use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::header::{self, HeaderMap};
use axum::http::uri::Authority;
use axum::http::{Method, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Redirect, Response};

use super::{Console, Problem};

const CONTENT_POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
                              connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'";

pub async fn confine(response: Response) -> impl IntoResponse {
    let headers = [
        ("content-security-policy", CONTENT_POLICY),
        ("cross-origin-resource-policy", "same-origin"),
        ("x-content-type-options", "nosniff"),
        // With `no-referrer`, a browser would hide the origin of our own posts too.
        ("referrer-policy", "same-origin"),
        ("cache-control", "no-store"),
    ];
    (headers, response)
}

pub async fn admit(
    State(console): State<Arc<Console>>,
    request: Request,
    next: Next,
) -> Result<Response, Problem> {
    let headers = request.headers();
    let host = console.known_host(headers)?;
    if !request.method().is_safe() && !is_from_our_page(headers, &host) {
        return Err(Problem::new(StatusCode::FORBIDDEN, "The console takes posts only from its own pages."));
    }
    // Browsers share cookies among a host's ports, and each port may be another daemon's.
    let name = format!("intentd_{}=", host.port_u16().unwrap_or_default());
    let query = request.uri().query().filter(|_| request.method() == Method::GET).unwrap_or_default();
    if console.is_among(query.split('&'), "token=") {
        let secure = if text(headers, "x-forwarded-proto") == Some("https") { "; Secure" } else { "" };
        let cookie = format!("{name}{}; Path=/; HttpOnly; SameSite=Lax{secure}", console.token);
        return Ok(([(header::SET_COOKIE, cookie)], Redirect::to("/")).into_response());
    }
    // Another program's cookie need not be text, and must not hide ours.
    let mut cookies = headers.get_all(header::COOKIE).iter().map(|it| String::from_utf8_lossy(it.as_bytes()));
    if !cookies.any(|line| console.is_among(line.split(';'), &name)) {
        let advice = "The console needs its token. Run “intentd console” where the daemon runs, and open the \
                      link that it prints.";
        return Err(Problem::new(StatusCode::UNAUTHORIZED, advice));
    }
    Ok(next.run(request).await)
}

impl Console {
    /// Any site can point a name of its own at this machine, and then read it as its own origin.
    fn known_host(&self, headers: &HeaderMap) -> Result<Authority, Problem> {
        let given = text(headers, "host").unwrap_or_default();
        let is_known = |name: &str| {
            let mut names = self.settings.http.allowed_hosts().chain(["localhost"]);
            name.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
                || names.any(|it| it.eq_ignore_ascii_case(name))
        };
        given.parse().ok().filter(|host: &Authority| is_known(host.host())).ok_or_else(|| {
            let advice =
                format!("The console does not answer to {given:?}. Add the name to http.allowed_hosts.");
            Problem::new(StatusCode::MISDIRECTED_REQUEST, advice)
        })
    }

    /// Whether one of `pairs` is `name` and the token. The time taken tells nothing of how near a guess was.
    fn is_among<'a>(&self, pairs: impl Iterator<Item = &'a str>, name: &str) -> bool {
        pairs.filter_map(|pair| pair.trim().strip_prefix(name)).any(|guess| {
            let differences = guess.bytes().zip(self.token.bytes()).map(|(a, b)| a ^ b);
            guess.len() == self.token.len()
                && differences.fold(0, |all, it| std::hint::black_box(all | it)) == 0
        })
    }
}

/// `SameSite` is not enough, since another port of this host counts as the same site. Over plain HTTP a
/// browser sends `Sec-Fetch-Site` only to its own machine.
fn is_from_our_page(headers: &HeaderMap, host: &Authority) -> bool {
    match text(headers, "sec-fetch-site") {
        Some(site) => site == "same-origin",
        None => text(headers, "origin").and_then(|it| it.split_once("://")).is_some_and(|(_, it)| host == it),
    }
}

fn text<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}
