# Makes both ports of the balancer speak TLS. tls.pem holds the certificate chain and then the key.
services:
  balancer:
    environment: { TLS_PEM: /run/secrets/tls }
    secrets: [tls]

secrets:
  tls: { file: ./tls.pem }
