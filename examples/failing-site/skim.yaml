name: muons
command: [./skim.sh, '{inputs}']
input: { catalogue: files.csv }
siteMap: sites.yaml
bulkSize: 10
outputs: [skim.txt]
retryDelay: 1s
