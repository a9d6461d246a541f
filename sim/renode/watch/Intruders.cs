// Finds all that writes into one run's arena, or into its model, apart from its own kernels. It leaves out a fast part.
//
// That is too slow to do always, so the host repeats the simulation for a run that went wrong. The watch starts as the
// model's previous run ends.
using System.Collections.Generic;
using System.Linq;
using Antmicro.Renode.Peripherals.CPU;

namespace Antmicro.Renode.Peripherals.Nnrig
{
    public class Intruders
    {
        public Intruders(CortexM cpu, Threads threads, Runs runs, StepTable table, ulong arena, ulong file, double began, double previousBegan)
        {
            (this.cpu, this.threads) = (cpu, threads);
            var traps = new[] { (arena + table.FastSize, table.ArenaSize - table.FastSize), (file, table.FileSize) }.Select(span => new Trap
            {
                Start = span.Item1,
                End = span.Item1 + span.Item2,
                OnWrite = address => Note(runs.UnderWay.FirstOrDefault(run => run.Arena == arena && run.Began == began), address)
            }).ToList();
            runs.Ending += run =>
            {
                if(run.Arena == arena && run.Began == previousBegan)
                {
                    traps.ForEach(Traps.Set);
                }
                else if(run.Arena == arena && run.Began == began)
                {
                    traps.ForEach(Traps.Clear);
                    writes.Values.ToList().ForEach(fields => Journal.Write("intrusion", fields));
                    Done = true;
                }
            };
            if(previousBegan < 0)
            {
                traps.ForEach(Traps.Set);
            }
        }

        public bool Done { get; private set; }

        private void Note(Run run, ulong address)
        {
            if(Traps.Master == null && run?.Running != null && run.Context == threads.Current)
            {
                return;
            }
            var step = run == null ? -1 : run.Running?.Index ?? run.Next;
            var master = Traps.Master == null ? "cpu" : Journal.NameOf(Traps.Master);
            var key = (Traps.Master == null ? cpu.PC.RawValue : 0, Traps.Master == null ? cpu.LR.RawValue : 0, master, step, address / Grain);
            if(writes.TryGetValue(key, out var known))
            {
                (known[2], known[3]) = (System.Math.Min((ulong)known[2], address), System.Math.Max((ulong)known[3], address));
            }
            else if(writes.Count < MostWrites || (step >= 0 && writes.Count < 2 * MostWrites))
            {
                writes[key] = new object[] { master, step, address, address }.Concat(Health.Registers(cpu, threads)).ToArray();
            }
        }

        private readonly CortexM cpu;
        private readonly Threads threads;
        private readonly Dictionary<(ulong, ulong, string, int, ulong), object[]> writes = new Dictionary<(ulong, ulong, string, int, ulong), object[]>();

        private const ulong Grain = 256;
        private const int MostWrites = 10000;
    }
}
