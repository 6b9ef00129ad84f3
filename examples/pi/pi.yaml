name: pi
command: [./throw-darts.sh, '{config}']
config: darts.conf # each job gets a copy with its own values
firstRun: 55
events: 2000000
eventsPerJob: 100000
bulkSize: 4
retryDelay: 1s
outputs: ['{jobName}.txt']
