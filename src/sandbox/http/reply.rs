//! Replies, and the shapes of GitHub's refusals.

use axum::body::Body;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use serde::Serialize;
use serde_json::json;

use crate::sandbox::limits::{Api, Budget};

pub struct Reply {
    pub status: u16,
    pub body: Vec<u8>,
    headers: Vec<(&'static str, String)>,
}

impl Reply {
    pub fn empty(status: u16) -> Self {
        Self { status, body: Vec::new(), headers: Vec::new() }
    }

    pub fn json(status: u16, body: &impl Serialize) -> Self {
        Self { body: serde_json::to_vec(body).unwrap_or_default(), ..Self::empty(status) }
            .with("content-type", "application/json; charset=utf-8")
    }

    pub fn message(status: u16, message: &str) -> Self {
        let documentation = "https://docs.github.com/rest";
        Self::json(
            status,
            &json!({"message": message, "documentation_url": documentation, "status": status.to_string()}),
        )
    }

    pub fn bad_gateway() -> Self {
        let message = "Something went wrong while executing your query. This may be the result of a \
                       timeout, or it could be a GitHub bug.";
        Self::json(502, &json!({"data": null, "errors": [{"message": message}]}))
    }

    pub fn bad_gateway_html() -> Self {
        let page = "<html>\r\n<head><title>502 Bad Gateway</title></head>\r\n<body>\r\n\
                    <center><h1>502 Bad Gateway</h1></center>\r\n<hr><center>nginx</center>\r\n</body>\r\n</html>\r\n";
        Self { body: page.into(), ..Self::empty(502) }.with("content-type", "text/html")
    }

    pub fn rate_limited(api: Api) -> Self {
        let message = "API rate limit already exceeded for user ID 1.";
        match api {
            Api::Graphql => {
                let error =
                    json!({"type": "RATE_LIMIT", "code": "graphql_rate_limit", "message": message});
                Self::json(200, &json!({"errors": [error]}))
            }
            Api::Rest => Self::message(403, "API rate limit exceeded for user ID 1."),
        }
    }

    pub fn secondary_limit(retry_after: u32) -> Self {
        let message = "You have exceeded a secondary rate limit. Please wait a few minutes before you try again.";
        Self::message(403, message).with("retry-after", retry_after)
    }

    /// Adds a header, unless the reply already has it.
    pub fn with(mut self, name: &'static str, value: impl ToString) -> Self {
        if self.headers.iter().all(|(other, _)| *other != name) {
            self.headers.push((name, value.to_string()));
        }
        self
    }

    pub fn with_budget(self, api: Api, budget: Budget) -> Self {
        self.with("x-ratelimit-limit", budget.limit)
            .with("x-ratelimit-remaining", budget.remaining())
            .with("x-ratelimit-used", budget.used)
            .with("x-ratelimit-reset", budget.reset.as_second())
            .with("x-ratelimit-resource", if api == Api::Graphql { "graphql" } else { "core" })
    }
}

impl IntoResponse for Reply {
    fn into_response(self) -> Response {
        let mut response = Response::builder().status(self.status);
        for (name, value) in self.headers {
            response = response.header(name, value);
        }
        response
            .body(Body::from(self.body))
            .unwrap_or_else(|_| StatusCode::INTERNAL_SERVER_ERROR.into_response())
    }
}
