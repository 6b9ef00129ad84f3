/** A CMSSW Python configuration is a program, so it is never parsed. Assignments are appended to it. */
import { range } from '../model/collections.js';
import { seedPlaceholder, SEEDS_PER_JOB } from '../model/seeds.js';
import type { EventSplit, InputSpec, RequestSpec } from '../model/spec.js';

export function isPset(file: string, text: string): boolean {
  const signs = /FWCore\.ParameterSet|\bcms\.Process\(|^process\.\w+|^from +\S+ +import .*\bprocess\b/m;
  return /\.py$/i.test(file) && signs.test(text);
}

/** The template of the appended lines. It runs under Python 2 and 3. */
export function psetEnding({ events, input }: Pick<RequestSpec, 'events' | 'input'>): string {
  return `

# Appended by bulkflow: the values of the job {jobName}.
import FWCore.ParameterSet.Config as cms

# To a PoolSource, firstRun and firstEvent mean "drop everything before".
if process.source.type_() != "PoolSource":
    process.source.firstRun = cms.untracked.uint32({run})
${events ? eventLines(events) : ''}${input ? inputLines(input) : ''}
_seeds = [${range(SEEDS_PER_JOB).map(seedPlaceholder).join(', ')}]

def _next_seed():
    if not _seeds:
        raise RuntimeError("bulkflow gives a job at most ${SEEDS_PER_JOB} seeds")
    return _seeds.pop(0)

def _reseed(block, all_are_seeds=False):
    for name in sorted(block.parameterNames_()):
        value = getattr(block, name)
        if hasattr(value, "parameterNames_"):
            _reseed(value, name in ("moduleSeeds", "moduleSeedVectors"))
        elif all_are_seeds or name in ("initialSeed", "initialSeedSet", "sourceSeed", "sourceSeedVector"):
            if hasattr(value, "__len__"):
                setattr(block, name, cms.untracked.vuint32(*[_next_seed() for _ in value]))
            else:
                setattr(block, name, cms.untracked.uint32(_next_seed()))

if hasattr(process, "RandomNumberGeneratorService"):
    _reseed(process.RandomNumberGeneratorService)

def _renamed(parameter, label):
    path = parameter.value()
    folder = path[: max(path.rfind("/"), path.rfind(":")) + 1]
    extension = path[path.rfind(".") :] if "." in path[len(folder) :] else ".root"
    return folder + "{jobName}-" + label + extension

for _label, _module in process.outputModules_().items():
    if hasattr(_module, "fileName"):
        _module.fileName = cms.untracked.string(_renamed(_module.fileName, _label))
    if hasattr(_module, "logicalFileName") and _module.logicalFileName.value():
        _module.logicalFileName = cms.untracked.string(_renamed(_module.logicalFileName, _label))
if hasattr(process, "TFileService"):
    process.TFileService.fileName = cms.string(_renamed(process.TFileService.fileName, "TFileService"))
`;
}

function eventLines({ total }: EventSplit): string {
  return `    process.source.firstEvent = cms.untracked.${total < 2 ** 32 ? 'uint32' : 'uint64'}({firstEvent})
if hasattr(process.source, "fileNames"):
    process.source.skipEvents = cms.untracked.uint32({skipEvents})
process.maxEvents = cms.untracked.PSet(input = cms.untracked.int32({events}))
if hasattr(process, "externalLHEProducer"):
    process.externalLHEProducer.nEvents = cms.untracked.uint32({events})
`;
}

function inputLines({ parents }: InputSpec): string {
  return `process.source.fileNames = cms.untracked.vstring([{bulkflowInputs}])
${parents ? 'process.source.secondaryFileNames = cms.untracked.vstring([{bulkflowParents}])' : ''}
process.source.skipEvents = cms.untracked.uint32({skipEvents})
process.maxEvents = cms.untracked.PSet(input = cms.untracked.int32({events}))
`;
}
