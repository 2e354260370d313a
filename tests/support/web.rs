//! A plain HTTP client for the console.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::path::Path;

use super::eventually;

/// A client that sends just the headers that it is given.
pub struct Web {
    pub link: String,
    pub address: String,
    pub token: String,
    pub cookie: String,
}

#[derive(Debug)]
pub struct Response {
    pub status: u16,
    pub head: String,
    pub body: String,
}

impl Response {
    pub fn header(&self, name: &str) -> String {
        let value = self.head.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(": "));
        value.unwrap_or_else(|| panic!("no {name} in {self:?}")).into()
    }
}

impl Web {
    /// Opens the link of the daemon that runs in `dir`.
    pub async fn of(dir: impl AsRef<Path>) -> Self {
        let file = dir.as_ref().join("data/console.url");
        let link =
            eventually("the link", async || std::fs::read_to_string(&file).ok()).await.trim().to_owned();
        let (address, token) = link["http://".len()..].split_once("/?token=").unwrap();
        let mut web = Self { address: address.into(), token: token.into(), cookie: String::new(), link };
        let cookie = web.get(&format!("/?token={}", web.token)).header("set-cookie");
        web.cookie = cookie.split(';').next().unwrap().into();
        web
    }

    pub fn send(&self, request: &str, headers: &[(&str, &str)], body: &str) -> Response {
        let (mut socket, mut reply) = (TcpStream::connect(&self.address).unwrap(), String::new());
        let headers: String = headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
        let form =
            format!("content-type: application/x-www-form-urlencoded\r\ncontent-length: {}", body.len());
        socket.write_all(format!("{request} HTTP/1.0\r\n{headers}{form}\r\n\r\n{body}").as_bytes()).unwrap();
        socket.read_to_string(&mut reply).unwrap();
        let (head, body) = reply.split_once("\r\n\r\n").unwrap();
        Response { status: head[9..12].parse().unwrap(), head: head.into(), body: body.into() }
    }

    pub fn get(&self, path: &str) -> Response {
        self.send(&format!("GET {path}"), &[("host", &self.address), ("cookie", &self.cookie)], "")
    }

    pub fn page(&self, path: &str) -> String {
        let reply = self.get(path);
        assert_eq!(reply.status, 200, "{path}: {}", reply.body);
        reply.body
    }

    pub fn post(&self, path: &str, fields: &[(&str, &str)]) -> Response {
        let body = url::form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).finish();
        let headers = [("host", &*self.address), ("cookie", &self.cookie), ("sec-fetch-site", "same-origin")];
        self.send(&format!("POST {path}"), &headers, &body)
    }
}
