// The kernel calls of the models in the firmware, as host/nnrig/checks/simulate/steps.py lists them.
using System;
using System.Collections.Generic;
using System.IO;
using System.Linq;

namespace Antmicro.Renode.Peripherals.Nnrig
{
    // A model at one of its shape profiles.
    public class StepTable
    {
        public static List<StepTable> Read(string path)
        {
            var tables = new List<StepTable>();
            foreach(var line in File.ReadLines(path))
            {
                var parts = line.Split('|').Select(part => part.Split(' ', StringSplitOptions.RemoveEmptyEntries)).ToArray();
                var numbers = parts.Skip(1).Select(part => part.Select(ulong.Parse).ToArray()).ToArray();
                if(parts[0][0] == "table")
                {
                    tables.Add(new StepTable { Index = tables.Count, Checksum = (uint)numbers[0][0], FileSize = numbers[0][1], ArenaSize = numbers[0][2], FastSize = numbers[0][3] });
                    continue;
                }
                var (table, head) = (tables.Last(), numbers[0]);
                var list = parts[0][0] == "setup" ? table.Setup : table.Steps;
                list.Add(new Step
                {
                    Table = table, Index = list.Count, Function = head[0], Parameters = head[1], EndsLayer = head[2] != 0,
                    Cycles = head[3], Instructions = head[4], Buffers = Pairs(numbers[1]), Before = Pairs(numbers[2]), After = Pairs(numbers[3])
                });
            }
            return tables;
        }

        public int Index;
        public uint Checksum;
        public ulong FileSize, ArenaSize, FastSize;
        public readonly List<Step> Setup = new List<Step>(), Steps = new List<Step>();

        private static (ulong, ulong)[] Pairs(ulong[] numbers) => numbers.Chunk(2).Select(pair => (pair[0], pair[1])).ToArray();
    }

    // The addresses that an arena's offsets count from, in its fast part and in the rest. A step may use only one.
    public struct Bases
    {
        public bool Agree(Bases other) => (Fast ?? other.Fast) == (other.Fast ?? Fast) && (Rest ?? other.Rest) == (other.Rest ?? Rest);

        public Bases With(Bases other) => new Bases { Fast = Fast ?? other.Fast, Rest = Rest ?? other.Rest };

        public ulong? Fast, Rest;
    }

    public class Step
    {
        // Where the arena lies, if a kernel's arguments are this step's.
        public Bases? BasesOf(ulong file, Func<int, ulong> addressOf)
        {
            var bases = new Bases();
            for(var i = 0; i < Buffers.Length; i++)
            {
                var start = addressOf(i) - Buffers[i].Offset;
                // A layer's weights may have been copied to a cache.
                if(Buffers[i].InArena == 0 ? IsSetup && start != file
                    : start != (Buffers[i].Offset < Table.FastSize ? bases.Fast ??= start : bases.Rest ??= start))
                {
                    return null;
                }
            }
            return (bases.Fast ?? bases.Rest) == null ? null : bases;
        }

        public bool IsDualIssue => Cycles < Instructions;

        public bool IsSetup => Table.Setup.Contains(this);

        public StepTable Table;
        public int Index;
        // The offset of the parameters counts from the start of the file.
        public ulong Function, Parameters;
        // Estimated for the whole layer; 0 with no estimate.
        public ulong Cycles, Instructions;
        public bool EndsLayer;
        public (ulong InArena, ulong Offset)[] Buffers;
        // What the host wants of the arena.
        public (ulong Offset, ulong Size)[] Before, After;
    }
}
