// Package behaviour is the black-box suite of yoke's public API. Each test runs
// unchanged on the fake, on Redis, on a locked-down Redis, on a cluster and through Sentinel.
package behaviour
