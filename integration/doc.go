// Package integration tests yoke against real BullMQ, Bull Board and SQL servers, and under faults.
package integration
