"""The contenders. nginx and HAProxy are set up to stream, and read nothing; firstlight runs with its defaults."""

from rig import Proxy

NGINX = Proxy(
    ("nginx", "-e", "{dir}/log", "-c", "{dir}/conf"),
    """daemon off; master_process off; pid {dir}/pid; error_log {dir}/log;
events {{ worker_connections 16000; }}
http {{
  access_log off; keepalive_requests 100000000;
  client_max_body_size 8m; client_body_buffer_size 1m; client_body_temp_path {dir}; proxy_temp_path {dir};
  upstream model {{ server 127.0.0.1:{upstream}; keepalive 1000; keepalive_requests 100000000; }}
  server {{
    listen 127.0.0.1:{listen} backlog=4096;
    location / {{
      proxy_pass http://model; proxy_http_version 1.1; proxy_set_header Connection ""; proxy_buffering off;
    }}
  }}
}}
""",
)


def haproxy(tls: bool = False) -> Proxy:
    config = """global
  nbthread 1
  maxconn 8000
defaults
  mode http
  option http-no-delay
  http-reuse always
  timeout connect 5s
  timeout client 60s
  timeout server 60s
listen model
  bind 127.0.0.1:{listen}
  server one 127.0.0.1:{upstream}"""
    secure = " ssl ca-file {dir}/cert.pem alpn h2" if tls else ""
    return Proxy(("haproxy", "-db", "-f", "{dir}/conf"), f"{config}{secure}\n", tls)


def firstlight(binary: str, *flags: str, upstreams: int = 1, tls: bool = False) -> Proxy:
    scheme, trust = ("https", 'ca_file = "{dir}/cert.pem"\n') if tls else ("http", "")
    config = "".join(f'[upstreams.u{n}]\nurl = "{scheme}://127.0.0.1:{{upstream}}"\n{trust}' for n in range(upstreams))
    places = ("--listen", "127.0.0.1:{listen}", "--admin", "127.0.0.1:{admin}", "--data-dir", "{dir}")
    return Proxy((binary, "serve", "--config", "{dir}/conf", *places, *flags), config, tls)
