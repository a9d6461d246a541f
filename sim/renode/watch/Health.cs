// Notices faults and resets, and samples where the CPU is, so that a hang can be told from a wait.
using System;
using System.Collections.Generic;
using System.Linq;
using Antmicro.Renode.Core;
using Antmicro.Renode.Peripherals.Bus;
using Antmicro.Renode.Peripherals.CPU;

namespace Antmicro.Renode.Peripherals.Nnrig
{
    public class Health
    {
        public Health(IMachine machine, CortexM cpu, Threads threads, Tempo tempo)
        {
            (this.cpu, this.threads) = (cpu, threads);
            tempo.Changing += CountBusyTime;
            threads.Interrupted += () =>
            {
                interrupted = (cpu.PC, cpu.LR, cpu.SP, threads.Exception);
                HookFaultHandlers();
            };
            cpu.Halted += halt =>
            {
                if(halt.Reason == HaltReason.Abort)
                {
                    Stop(0, Registers(cpu, threads));
                }
            };
            cpu.AddHookAtWfiStateChange(sleeps => isAsleep = sleeps);
            sampler = new Alarm(machine, Sample);
            sampler.Set(SampleSeconds);
        }

        public bool HasFaulted { get; private set; }

        // With the top of the stack, where the host looks for callers.
        public static object[] Registers(CortexM cpu, Threads threads) => Registers(cpu, (cpu.PC, cpu.LR, cpu.SP, threads.Exception));

        public void Report()
        {
            CountBusyTime();
            Journal.Write("state", new object[] { busySeconds, Journal.LastActivity, loopBegan, unchangedSince, loopSleeps }.Concat(inLoop ?? Registers(cpu, threads)).ToArray());
            threads.Stacks.ForEach(stack => Journal.Write("stack", stack.Top, stack.Lowest, stack.LowestPc, stack.Entry, stack.IsGuessed));
        }

        public void NoteReset() => (executed, isAsleep) = (0, false);

        private static object[] Registers(CortexM cpu, (ulong Pc, ulong Lr, ulong Sp, uint Exception) at)
        {
            var size = 0ul;
            while(size < StackShown && cpu.Bus.IsMemory(at.Sp + size))
            {
                size += 16;
            }
            return new object[] { at.Pc, at.Lr, at.Sp, at.Exception, size > 16 ? cpu.Bus.ReadBytes(at.Sp, (int)size - 12) : new byte[0] };
        }

        // Firmware may move its vectors at any time.
        private void HookFaultHandlers()
        {
            if(vectors == cpu.VectorTableOffset)
            {
                return;
            }
            vectors = cpu.VectorTableOffset;
            foreach(var exception in new ulong[] { 3, 4, 5, 6 })
            {
                var handler = cpu.Bus.ReadDoubleWord(vectors.Value + 4 * exception) & ~1ul;
                if(handler != 0 && handlers.Add(handler))
                {
                    cpu.AddHook(handler, (_, _) => Fault());
                }
            }
            cpu.ActivateNewHooks();
        }

        // Some kernels, such as NuttX, have one entry for all exceptions. So only the number tells a fault.
        private void Fault()
        {
            if(threads.Exception >= 3 && threads.Exception <= 6)
            {
                Stop(threads.Exception, Registers(cpu, interrupted));
            }
        }

        private void Stop(uint exception, object[] registers)
        {
            if(!HasFaulted)
            {
                Journal.Write("fault", new object[] { exception, cpu.FaultStatus, cpu.MemoryFaultAddress }.Concat(registers).ToArray());
            }
            HasFaulted = cpu.IsHalted = true;
        }

        private void Sample()
        {
            sampler.Set(SampleSeconds);
            CountBusyTime();
            // A loop that polls a missing register would fill the log.
            if(cpu.Bus is SystemBus bus && bus.UnexpectedReads + bus.UnexpectedWrites > MostStrayAccesses)
            {
                bus.UnhandledAccessBehaviour = UnhandledAccessBehaviour.DoNotReport;
            }
            if(HasFaulted || cpu.EmulationState == EmulationCPUState.InReset)
            {
                return;
            }
            threads.SampleStack();
            // Renode lets the CPU sleep through a branch to itself.
            var spins = isAsleep && cpu.Bus.ReadWord(cpu.PC) == BranchToItself;
            busySeconds += spins ? SampleSeconds : 0;
            var isElsewhere = inLoop == null || Math.Abs((long)cpu.PC.RawValue - (long)(ulong)inLoop[0]) > LongestLoop;
            // One sample in a handler is an interrupt of the loop, and not its end.
            if(isElsewhere && threads.Exception != 0 && !wasElsewhere)
            {
                wasElsewhere = true;
                return;
            }
            var digest = Enumerable.Range(0, 15).Aggregate(0ul, (sum, index) => sum * 1000003 + cpu.GetRegister(index).RawValue);
            if(isElsewhere)
            {
                (inLoop, loopBegan, loopSleeps) = (Registers(cpu, threads), Journal.Seconds, false);
            }
            if(isElsewhere || digests.GetValueOrDefault(cpu.PC, digest) != digest)
            {
                digests.Clear();
                unchangedSince = Journal.Seconds;
            }
            (digests[cpu.PC], wasElsewhere) = (digest, false);
            loopSleeps |= isAsleep && !spins;
        }

        private void CountBusyTime()
        {
            busySeconds += (cpu.ExecutedInstructions - executed + cpu.SkippedInstructions - skipped) / (cpu.PerformanceInMips * 1e6);
            (executed, skipped) = (cpu.ExecutedInstructions, cpu.SkippedInstructions);
        }

        private (ulong, ulong, ulong, uint) interrupted;
        private object[] inLoop;
        private double busySeconds, loopBegan, unchangedSince;
        private ulong executed, skipped;
        private ulong? vectors;
        private bool isAsleep, loopSleeps, wasElsewhere;
        private readonly CortexM cpu;
        private readonly Threads threads;
        private readonly Alarm sampler;
        private readonly HashSet<ulong> handlers = new HashSet<ulong>();
        // Of the registers, by the PC.
        private readonly Dictionary<ulong, ulong> digests = new Dictionary<ulong, ulong>();

        private const double SampleSeconds = 0.004999; // out of step with any tick
        private const ushort BranchToItself = 0xE7FE;
        private const long LongestLoop = 32;
        private const ulong StackShown = 272;
        private const int MostStrayAccesses = 2000;
    }
}
