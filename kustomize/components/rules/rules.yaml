# Central rules, which act as if objects carried these annotations. See docs/rules.md.
workloads: []
sources: []
