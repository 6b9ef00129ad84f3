// Turns a parsed JDL into the nodes to run, refusing what gLite refuses.
import { statSync } from 'node:fs';
import { basename, isAbsolute, resolve } from 'node:path';
import { failed, Refusal } from './cli.js';

const MAX_SANDBOX_BYTES = 10_000_000;
const MAX_SANDBOX_FILES = 10;
const DEFAULT_RETRIES = 3;
const MAX_RETRIES = 10;
const NAME_SPELLING = { '.': '_', '/': 'I', '*': '-', $: '_S_' };

const invalid = (detail) => new Refusal('AdSemanticException', detail);
const wrongType = (name) => new Refusal('AdMismatchException', `${name}: wrong type caught for attribute`);

function integer(ad, name, fallback) {
  const value = ad[name.toLowerCase()] ?? fallback;
  if (!Number.isInteger(value)) throw wrongType(name);
  return value;
}

function parameterValues(ad) {
  const start = integer(ad, 'ParameterStart', 0);
  const step = integer(ad, 'ParameterStep', 1);
  if (step === 0) {
    throw invalid('JDL Attribute ParameterStep must be different from zero, division by zero not allowed');
  }
  if (start < 0 || step < 0) throw invalid('ParameterStart and ParameterStep must not be negative');
  const list = Array.isArray(ad.parameters) ? ad.parameters : undefined;
  const bound = list?.length ?? integer(ad, 'Parameters');
  const values = [];
  for (let at = start; at < bound; at += step) values.push(String(list ? (list[at].raw ?? list[at]) : at));
  // Without an input sandbox the real client looks at position 0 only.
  if (values.length === 0 || (start > 0 && !ad.inputsandbox)) {
    const detail = 'nodes: unable to complete the operation: the attribute has not been initialised yet';
    throw new Refusal('AdEmptyException', detail);
  }
  return values;
}

function describeNode(ad, parameter) {
  const strings = (name) =>
    [ad[name.toLowerCase()] ?? []].flat().map((value) => {
      if (typeof value !== 'string') throw wrongType(name);
      return parameter === undefined ? value : value.split('_PARAM_').join(parameter);
    });
  const node = {
    name: parameter && `Node_${parameter.replace(/[./*$]/g, (character) => NAME_SPELLING[character])}`,
    parameter,
    executable: strings('Executable')[0],
    arguments: strings('Arguments')[0] ?? '',
    environment: strings('Environment'),
    stdout: strings('StdOutput')[0],
    stderr: strings('StdError')[0],
    inputs: strings('InputSandbox').map((path) => resolve(path.replace(/^file:\/\//, ''))),
    outputs: strings('OutputSandbox'),
    retries: Math.min(integer(ad, 'RetryCount', DEFAULT_RETRIES), MAX_RETRIES),
  };
  checkNode(node);
  return node;
}

function checkNode({ executable, inputs, outputs }) {
  if (!executable) throw invalid('Executable: mandatory attribute not found');
  const names = inputs.map((path) => basename(path));
  if (!isAbsolute(executable) && !names.includes(executable)) {
    throw invalid(`Executable: ${executable} is neither an absolute path nor a name in InputSandbox`);
  }
  if (new Set(names).size < names.length) throw invalid('InputSandbox: filename conflict found');
  for (const [kind, files] of Object.entries({ input: inputs, output: outputs })) {
    if (files.length > MAX_SANDBOX_FILES)
      throw failed(`The maximum number of ${kind} sandbox files is reached`);
  }
}

function checkUploads(files) {
  let bytes = 0;
  for (const file of files) {
    const stats = statSync(file, { throwIfNoEntry: false });
    if (!stats?.isFile()) throw invalid(`InputSandbox: unable to find the file ${file}`);
    bytes += stats.size;
  }
  if (bytes > MAX_SANDBOX_BYTES) {
    const detail = `The max job size (${bytes} bytes) exceeds the limit (${MAX_SANDBOX_BYTES} bytes)`;
    throw new Refusal('InputSandboxSize Error', detail);
  }
}

export function expand(ad) {
  if (ad.nodes) throw invalid('The stand-in supports neither collections nor DAGs');
  const parametric = /^parametric$/i.test(ad.jobtype);
  const nodes = parametric ? parameterValues(ad).map((value) => describeNode(ad, value)) : [describeNode(ad)];
  const names = new Set();
  for (const { name } of nodes) {
    if (names.has(name)) throw invalid(`nodes: duplicate node name ${name}`);
    names.add(name);
  }
  const uploads = [...new Set(nodes.flatMap((node) => node.inputs))];
  checkUploads(uploads);
  return { parametric, nodes, uploads };
}
