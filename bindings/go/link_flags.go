//go:build oaf_no_pkgconfig

package flow

// #cgo LDFLAGS: -lopenadapt_flow
import "C"
