name: skim
command: [sh, -c, 'echo "$BULKFLOW_SITE read $*" >skim.txt', sh, '{inputs}']
input: { catalogue: catalogue.csv }
siteMap: sites.yaml
filesPerJob: 2
bulkSize: 10
outputs: [skim.txt]
