#!/usr/bin/env bash
# Signs in as a GitHub App with a throwaway key, in both PEM formats.
set -euo pipefail

command -v openssl >/dev/null || { apt-get update -q && apt-get install -qy openssl; }

keys=$(mktemp -d)
trap 'rm -rf "$keys"' EXIT
openssl genpkey -quiet -algorithm RSA -pkeyopt rsa_keygen_bits:2048 -out "$keys/pkcs8.pem"
openssl rsa -in "$keys/pkcs8.pem" -traditional -out "$keys/pkcs1.pem"
openssl rsa -in "$keys/pkcs8.pem" -RSAPublicKey_out -outform DER -out "$keys/public.der"

TEST_APP_KEYS=$keys "${CARGO:-cargo}" test --lib github::tests::app -- --ignored | tee "$keys/log"
grep -q ' 1 passed' "$keys/log"
