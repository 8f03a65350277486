{{/*
A line for each value that the chart does not read, and whose name is nearly that of one it does.
Other unknown keys pass in silence, since values files are shared with other charts.
*/}}
{{- define "node-feature-discovery.typos" }}
{{- range $section, $known := .Files.Get "files/value-names.yaml" | fromYaml }}
{{- $values := $.Values.AsMap }}
{{- range splitList "." $section | compact }}
{{- $inner := get $values . }}
{{- $values = kindIs "map" $inner | ternary $inner dict }}
{{- end }}
{{- range $given, $_ := $values }}
{{- if not (has $given $known) }}
{{- range $known }}
{{- if include "node-feature-discovery.areAlike" (list $given .) }}
WARNING: the value {{ print $section $given | quote }} has no effect. Did you mean {{ print $section . | quote }}?
{{- end }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}

{{/*
Takes a list of two names. Not empty if they are the same but for case, dashes and underscores, or
become the same once each loses at most one letter: one too many, too few, wrong or out of place.
*/}}
{{- define "node-feature-discovery.areAlike" }}
{{- $given := index . 0 | lower | replace "-" "" | replace "_" "" }}
{{- $known := index . 1 | lower }}
{{- if eq $given $known }}
yes
{{- else if and (ge (len $known) 4) (has (sub (len $given) (len $known) | int) (list -1 0 1)) }}
{{- $ofKnown := include "node-feature-discovery.lessOneLetter" $known | fromJsonArray }}
{{- range include "node-feature-discovery.lessOneLetter" $given | fromJsonArray }}
{{- if has . $ofKnown }}
yes
{{- end }}
{{- end }}
{{- end }}
{{- end }}

{{/* A JSON list: a name, and that name without each of its letters in turn. */}}
{{- define "node-feature-discovery.lessOneLetter" }}
{{- $forms := list . }}
{{- range $at := until (len .) }}
{{- $forms = append $forms (print (substr 0 $at $) (substr (add1 $at | int) (len $) $)) }}
{{- end }}
{{- toJson $forms }}
{{- end }}
