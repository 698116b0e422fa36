{{- /* What the schema cannot say. */}}
{{- with .Values.nats }}
{{- if and (not .url) (ne .auth.kind "password") }}
{{- fail "nats.auth.kind: the bundled NATS uses passwords; set it to password, or name your own NATS in nats.url" }}
{{- end }}
{{- if and (not .url) .tls.clientSecret }}
{{- fail "nats.tls.clientSecret: the bundled NATS asks for no client certificate; remove it, or set nats.url" }}
{{- end }}
{{- if and .url (ne .auth.kind "none") (not .auth.secret) }}
{{- fail "nats.auth.secret: your own NATS needs a Secret with a key per service; `trimtab bus-users` makes one" }}
{{- end }}
{{- end }}
{{- with .Values.recommender }}
{{- if and .metrics.sources (not (or .metrics.prometheus .prometheusUrl)) }}
{{- fail "recommender.metrics.sources: queries need a Prometheus; set recommender.prometheusUrl" }}
{{- end }}
{{- end }}
