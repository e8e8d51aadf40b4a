module openadapt-flow/go

go 1.21
