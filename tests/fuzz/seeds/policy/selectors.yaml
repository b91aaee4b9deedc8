applies_to:
  units: [web, job-*, worker@*.service]
  slices: [a-b.slice]
  users: [alice, 1000]
  cgroups: [ci/job-*, pool/**]
  containers: {labels: {team: r*}, images: [ghcr.io/acme/*]}
