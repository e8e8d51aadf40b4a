module addclaim

go 1.21

require openadapt-flow/go v0.0.0

replace openadapt-flow/go => ../../bindings/go
