// Catches each run of a model at the entries of its kernels.
//
// A kernel is called through a table, so no compiler inlines it or changes its arguments. The first points into the
// model's file, and the second to its buffers in the arena. That holds for a whole run and for a loop over layers alike.
using System;
using System.Collections.Generic;
using System.IO;
using System.Linq;
using Antmicro.Renode.Peripherals.CPU;

namespace Antmicro.Renode.Peripherals.Nnrig
{
    public class Run
    {
        public StepTable Table;
        public ulong File, Sp;
        public Bases Bases;
        public ulong Arena => Bases.Rest ?? 0;
        public int Next;
        public double Began;
        public object[] Feeds;
        public Step Running;
        public Context Context;
        public Pace Pace;
        public readonly MemoryStream Seen = new MemoryStream();
        // Parts of Seen that wait until a step shows where they lie. No step has changed them before that.
        public readonly List<(long Position, ulong Offset, ulong Size)> Unread = new List<(long, ulong, ulong)>();
    }

    public class Runs
    {
        public Runs(CortexM cpu, Threads threads, Tempo tempo, List<StepTable> tables)
        {
            (this.cpu, this.threads, this.tempo) = (cpu, threads, tempo);
            steps = tables.SelectMany(table => table.Setup.Concat(table.Steps)).ToLookup(step => step.Function);
            foreach(var function in steps)
            {
                cpu.AddHook(function.Key, (_, address) => Enter(address));
            }
            pacer = new Alarm(cpu.GetMachine(), Tick);
            threads.Interrupted += () => tempo.SetDoubled(false);
            threads.Resumed += KeepPace;
        }

        // Before the host hears of it.
        public event Action<Run> Ending;

        public IEnumerable<Run> UnderWay => runs;

        public void Reset() => runs.Clear();

        private void Enter(ulong function)
        {
            // A kernel may call another. And after an interrupt at its first instruction, the hook comes again.
            var context = threads.Current;
            if(runs.Exists(each => each.Running != null && each.Context == context) || !Identify(function, out var step, out var file, out var bases))
            {
                return;
            }
            var run = runs.Find(each => each.Table == step.Table && each.Bases.Agree(bases) && each.Running == null);
            if(step.Index != (run?.Next ?? 0))
            {
                Journal.Write("disorder", step.Table.Index, bases.Rest ?? run?.Arena ?? 0, run?.Began ?? Journal.Seconds, run?.Next ?? 0, step.Index);
                run?.Seen.SetLength(0);
                run?.Unread.Clear();
            }
            if(run == null || step.Index == 0)
            {
                runs.Remove(run);
                runs.Add(run = new Run { Table = step.Table, File = file, Began = Journal.Seconds, Feeds = Feed.States(), Pace = new Pace(tempo, threads) });
                pacer.Set(PaceSeconds);
            }
            (run.Running, run.Context, run.Sp, run.Bases) = (step, context, cpu.SP, run.Bases.With(bases));
            tempo.SetDoubled(step.IsDualIssue);
            run.Pace.Enter(step);
            Capture(run, step.Before);
            threads.SampleStack();
            Journal.NoteActivity(evenInHandler: true);
            if(returns.Add(cpu.LR.RawValue & ~1ul))
            {
                cpu.AddHook(cpu.LR.RawValue & ~1ul, (_, _) => Leave());
            }
        }

        private void Leave()
        {
            var run = runs.Find(each => each.Running != null && each.Context == threads.Current && each.Sp == cpu.SP);
            if(run == null)
            {
                return;
            }
            Capture(run, run.Running.After);
            tempo.SetDoubled(false);
            run.Pace.Leave();
            (run.Next, run.Running) = (run.Running.Index + 1, null);
            if(run.Next == run.Table.Steps.Count)
            {
                runs.Remove(run);
                Ending?.Invoke(run);
                var ends = Journal.Seconds + tempo.SecondsAhead;
                Journal.Write("run", new object[] { run.Table.Index, run.Arena, run.File, run.Began, ends, run.Pace.Seconds, run.Pace.Instructions, run.Seen.ToArray() }.Concat(run.Feeds).ToArray());
                Journal.Flush();
            }
            // Each hook leaves dead translations behind, and every later one searches through them.
            if(++hits % HitsPerFlush == 0)
            {
                cpu.ClearTranslationCache();
            }
        }

        // Steps may share their parameters, so the one that is due has the first claim, and then a first step.
        private bool Identify(ulong function, out Step step, out ulong file, out Bases bases)
        {
            ulong parameters = cpu.GetRegister(0), buffers = cpu.GetRegister(1);
            var found = (
                from each in steps[function]
                let start = parameters - each.Parameters
                where IsFileOf(each.Table, start)
                let itsBases = each.BasesOf(start, i => cpu.Bus.ReadDoubleWord(buffers + 4 * (ulong)i))
                where itsBases != null
                let isDue = !each.IsSetup && runs.Exists(run => run.Table == each.Table && run.Bases.Agree(itsBases.Value) && run.Next == each.Index)
                orderby isDue ? 0 : each.IsSetup ? 1 : 2 + each.Index
                select (each, start, itsBases.Value)).FirstOrDefault();
            (step, file, bases) = found;
            return step != null && !step.IsSetup;
        }

        // By its header, since firmware may copy a model before it loads it.
        private bool IsFileOf(StepTable table, ulong start)
        {
            return start % 8 == 0 && start <= uint.MaxValue && cpu.Bus.IsMemory(start + ChecksumAt) && cpu.Bus.ReadDoubleWord(start + ChecksumAt) == table.Checksum;
        }

        private void Capture(Run run, (ulong Offset, ulong Size)[] spans)
        {
            foreach(var (offset, size) in spans.Where(span => span.Size > 0))
            {
                run.Unread.Add((run.Seen.Length, offset, size));
                run.Seen.SetLength(run.Seen.Length + (long)size);
            }
            run.Unread.RemoveAll(span =>
            {
                var start = span.Offset < run.Table.FastSize ? run.Bases.Fast : run.Bases.Rest;
                if(start != null)
                {
                    run.Seen.Position = span.Position;
                    run.Seen.Write(cpu.Bus.ReadBytes(start.Value + span.Offset, (int)span.Size));
                }
                return start != null;
            });
        }

        private void KeepPace(Context context)
        {
            var run = runs.Find(each => each.Running != null && each.Context == context);
            tempo.SetDoubled(run?.Running.IsDualIssue ?? false);
            run?.Pace.CatchUp();
        }

        private void Tick()
        {
            if(cpu.OnPossessedThread)
            {
                threads.SampleStack();
                KeepPace(threads.Current);
            }
            if(runs.Count > 0)
            {
                pacer.Set(PaceSeconds);
            }
        }

        private int hits;
        private readonly CortexM cpu;
        private readonly Threads threads;
        private readonly Tempo tempo;
        private readonly Alarm pacer;
        private readonly ILookup<ulong, Step> steps;
        private readonly List<Run> runs = new List<Run>();
        private readonly HashSet<ulong> returns = new HashSet<ulong>();

        private const double PaceSeconds = 250e-6;
        private const ulong ChecksumAt = 8;
        private const int HitsPerFlush = 1000;
    }
}
