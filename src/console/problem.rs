//! The page that says what went wrong.

use askama::Template;
use axum::http::StatusCode;
use axum::response::{Html, IntoResponse, Response};

use crate::mind::refusal::{Code, Refusal};

#[derive(Template)]
#[template(path = "problem.html")]
pub struct Problem {
    status: StatusCode,
    message: String,
    /// The page whose button failed.
    back: Option<String>,
}

impl Problem {
    pub fn new(status: StatusCode, message: impl Into<String>) -> Self {
        Self { status, message: message.into(), back: None }
    }

    pub fn invalid(message: impl ToString) -> Self {
        Self::new(StatusCode::BAD_REQUEST, message.to_string())
    }

    pub fn leading_back_to(self, page: &str) -> Self {
        Self { back: Some(page.into()), ..self }
    }

    /// Whether the page that was asked for should take its place, once it can be shown.
    fn may_pass(&self) -> bool {
        self.status == StatusCode::SERVICE_UNAVAILABLE && self.back.is_none()
    }
}

impl From<anyhow::Error> for Problem {
    fn from(error: anyhow::Error) -> Self {
        let (status, message) = match error.downcast::<Refusal>() {
            Ok(Refusal { code: code @ Code::Unavailable, message, .. }) => {
                (code.number(), format!("The daemon is not answering: {message}"))
            }
            Ok(refusal) => (refusal.code.number(), refusal.message),
            Err(error) => (500, format!("{error:#}")),
        };
        Self::new(StatusCode::from_u16(status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR), message)
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        (self.status, Html(self.render().unwrap_or_default())).into_response()
    }
}
