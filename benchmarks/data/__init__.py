"""The corpora and vocabularies that the benchmarks and parity tests run on. They keep their own licences."""
