//go:build !oaf_no_pkgconfig

package flow

// #cgo pkg-config: openadapt_flow
import "C"
