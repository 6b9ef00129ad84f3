# Invented sites. Each lists the storages that its jobs can read, its own first.
T1_XX_Lake:
  storages: [T1_XX_Lake_Disk]
  hosts: [disk.lake.example.org] # for gLite
  partition: lake # for Slurm
T2_XX_Hill:
  storages: [T2_XX_Hill]
  hosts: [se.hill.example.org]
  constraint: hill
T3_XX_Campus: [T2_XX_Hill]
