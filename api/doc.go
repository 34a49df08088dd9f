// Package api is the wire format of Shardwarden: the code generated from the
// files in proto/, the error that every failed request returns, and conversions
// to and from package registry. openapi.yaml describes the same API over HTTP.
//
// Most programs want package client instead.
package api
