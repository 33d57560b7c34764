//! The endpoints for Prometheus and for the kubelet's probes.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use hyper::header::{CONTENT_TYPE, HeaderValue};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Response, StatusCode};
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::net::TcpListener;

use super::metrics;
use super::namespace::Namespace;
use super::replica::Replica;

pub async fn serve(listener: TcpListener, replica: Arc<Replica>, namespaces: Arc<[Arc<Namespace>]>) {
    loop {
        let Ok((stream, _)) = listener.accept().await else {
            tokio::time::sleep(Duration::from_millis(100)).await;
            continue;
        };
        let (replica, namespaces) = (replica.clone(), namespaces.clone());
        let service = service_fn(move |request| {
            std::future::ready(Ok::<_, Infallible>(respond(request.uri().path(), &replica, &namespaces)))
        });
        tokio::spawn(
            http1::Builder::new().timer(TokioTimer::new()).serve_connection(TokioIo::new(stream), service),
        );
    }
}

fn respond(path: &str, replica: &Replica, namespaces: &[Arc<Namespace>]) -> Response<String> {
    let (status, text) = match path {
        "/metrics" => (StatusCode::OK, replica.metrics.text(namespaces)),
        "/healthz" => (StatusCode::OK, "ok\n".to_owned()),
        "/readyz" => match namespaces.iter().find(|it| it.listed().now_or_never().is_none()) {
            _ if *replica.is_stopping.borrow() => {
                (StatusCode::SERVICE_UNAVAILABLE, "shutting down\n".to_owned())
            }
            Some(it) => {
                (StatusCode::SERVICE_UNAVAILABLE, format!("the namespace {} has not been listed\n", it.name))
            }
            None => (StatusCode::OK, "ok\n".to_owned()),
        },
        _ => (StatusCode::NOT_FOUND, "there are /metrics, /healthz and /readyz\n".to_owned()),
    };
    let mut response = Response::new(text);
    let kind = if path == "/metrics" { metrics::CONTENT_TYPE } else { "text/plain" };
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(kind));
    *response.status_mut() = status;
    response
}
