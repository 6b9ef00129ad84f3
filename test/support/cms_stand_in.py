"""As much of FWCore.ParameterSet.Config as the appended lines use. It prints the process as JSON."""
import json


class _Value:
    def __init__(self, value):
        self._value = value

    def value(self):
        return self._value


class vuint32(list):
    def __init__(self, *values):
        super().__init__(values)


class PSet:
    def __init__(self, kind=None, **parameters):
        self._kind = kind
        vars(self).update(parameters)

    def type_(self):
        return self._kind

    def parameterNames_(self):
        return [name for name in vars(self) if not name.startswith("_")]


class OutputModule(PSet):
    pass


class Process(PSet):
    def outputModules_(self):
        return {name: value for name, value in vars(self).items() if isinstance(value, OutputModule)}

    def dump(self):
        def plain(item):
            return item.value() if isinstance(item, _Value) else {n: getattr(item, n) for n in item.parameterNames_()}

        print(json.dumps(self, default=plain))


Source = Service = PSet
uint32 = uint64 = int32 = string = vstring = _Value
untracked = PSet(uint32=uint32, uint64=uint64, int32=int32, string=string, vstring=vstring, vuint32=vuint32, PSet=PSet)
