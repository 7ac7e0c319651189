# Go alone builds and tests goprte: go install ./cmd/... and go test ./...
# This file adds static builds, the generated pages and the packages.

export CGO_ENABLED := 0

# Packages need a version that begins with a digit.
VERSION ?= $(shell git describe --tags --match 'v[0-9]*' --dirty 2>/dev/null | sed 's/^v//' | grep . || \
	git log -1 --date=format:%Y%m%d --format=0.0.0+%cd.%h 2>/dev/null || echo 0.0.0)
ARCHES ?= amd64 arm64
DIST ?= dist

.PHONY: build test docs dist clean

build:
	go build -trimpath -o bin/ ./cmd/...

test:
	go test ./...

docs:
	go generate ./client
	go run ./contrib/packaging/generate docs docs

dist:
	contrib/packaging/dist '$(DIST)' '$(VERSION)' $(ARCHES)

clean:
	rm -rf bin dist
