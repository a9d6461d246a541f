// The monitor commands that host/nnrig/sim/machine.py gives, as `machine NAME ARGUMENTS`.
using System;
using System.Collections.Generic;
using System.Linq;
using Antmicro.Renode.Core;
using Antmicro.Renode.Exceptions;
using Antmicro.Renode.Peripherals.CPU;
using Antmicro.Renode.Peripherals.GPIOPort;
using Antmicro.Renode.Peripherals.Memory;
using Antmicro.Renode.Peripherals.Miscellaneous;
using Antmicro.Renode.Peripherals.UART;
using Antmicro.Renode.Time;

namespace Antmicro.Renode.Peripherals.Nnrig
{
    public static class Commands
    {
        // Describes the platform.
        public static void WatchOpen(this IMachine machine, string journal)
        {
            Journal.Open(machine, journal);
            foreach(var part in machine.GetRegisteredPeripherals().Where(entry => entry.Name != null).DistinctBy(entry => entry.Name))
            {
                parts[part.Name] = part.Peripheral;
                Journal.Write("part", part.Name, part.Type.Name, RoleOf(part.Peripheral));
            }
            foreach(var memory in machine.SystemBus.GetRegisteredPeripherals().Where(entry => entry.Peripheral is IMemory))
            {
                Journal.Write("memory", Journal.NameOf(memory.Peripheral), memory.RegistrationPoint.Range.StartAddress, memory.RegistrationPoint.Range.Size);
            }
            Journal.Flush();
        }

        // Leaves the CPU at reset. With 0 for the CPU's megahertz or SysTick's hertz, the platform's stay.
        public static void WatchBoot(this IMachine machine, uint vectors, uint main, uint megahertz, ulong tickHertz)
        {
            var emulation = EmulationManager.Instance.CurrentEmulation;
            emulation.MasterTimeSource.Quantum = TimeInterval.FromTicks(Quantum);
            emulation.MasterTimeSource.AdvanceImmediately = machine.LocalTimeSource.AdvanceImmediately = true;
            cpu = machine.SystemBus.GetCPUs().OfType<CortexM>().First();
            cpu.PerformanceInMips = megahertz > 0 ? megahertz : cpu.PerformanceInMips;
            Traps.Open(cpu);
            Polling.Open(machine, cpu);
            machine.Reset();
            ReleaseLeds();
            var nvic = machine.GetPeripheralsOfType<IRQControllers.NVIC>().First();
            var tick = nvic.Frequency = tickHertz > 0 ? tickHertz : nvic.Frequency;
            cpu.VectorTableOffset = vectors;
            threads = new Threads(cpu);
            Journal.IsInHandler = () => threads.Exception != 0;
            tempo = new Tempo(cpu);
            health = new Health(machine, cpu, threads, tempo);
            if(main != 0)
            {
                cpu.AddHook(main, (_, _) => threads.SampleStack());
            }
            machine.MachineReset += _ =>
            {
                cpu.VectorTableOffset = vectors;
                nvic.Frequency = tick;
                ReleaseLeds();
                health.NoteReset();
                threads.Reset();
                tempo.SetDoubled(false);
                runs?.Reset();
                Journal.Write("reset", lastPc);
            };
            emulation.MasterTimeSource.SinksReportedHook += () => lastPc = cpu.PC;
            foreach(var (name, part) in parts)
            {
                if(part is IUART uart)
                {
                    uart.CharReceived += character => Tell("console", name, character);
                }
                else if(part is ILed led)
                {
                    Journal.Write("pin", name, led.State);
                    led.StateChanged += (_, isLit) => Tell("pin", name, isLit);
                }
            }
        }

        public static void WatchSpare(this IMachine machine, ulong start, ulong end) => Traps.Spare(start, end);

        // RAM starts with noise, which the host knows: see stacks.py.
        public static void WatchScramble(this IMachine machine, ulong start, int size)
        {
            var words = Enumerable.Range(0, size / 4).Select(index => ((uint)start + 4 * (uint)index) * 0x9E3779B1u);
            machine.SystemBus.WriteBytes(words.SelectMany(word => BitConverter.GetBytes(word ^ word >> 15)).ToArray(), start);
        }

        public static void WatchModels(this IMachine machine, string path) => runs = new Runs(cpu, threads, tempo, tables = StepTable.Read(path));

        public static void WatchIntruders(this IMachine machine, int table, ulong arena, ulong file, long began, long previousBegan)
        {
            intruders = new Intruders(cpu, threads, runs, tables[table], arena, file, began / 1e9, previousBegan / 1e9);
        }

        public static void WatchFunction(this IMachine machine, ulong address)
        {
            // It is hooked for one call, since each makes the simulation wait.
            CpuAddressHook hook = null;
            cpu.AddHook(address, hook = (_, _) =>
            {
                Tell("call", address);
                cpu.RemoveHook(address, hook);
            });
        }

        public static void WatchPin(this IMachine machine, string port, int number)
        {
            if(!((INumberedGPIOOutput)parts[port]).Connections.TryGetValue(number, out var pin))
            {
                throw new RecoverableException($"{port} has no pin {number}");
            }
            Journal.Write("pin", $"{port}.{number}", pin.IsSet);
            pin.Connect(new Probe { Name = $"{port}.{number}", Level = pin.IsSet }, 0);
            Journal.Flush();
        }

        public static void WatchButton(this IMachine machine, string name, bool isPressed)
        {
            var button = (Button)parts[name];
            button.IRQ.Set(isPressed != button.Inverted);
        }

        public static void WatchFeed(this IMachine machine, string part, string path, long rows, int channels, long microhertz, bool isSound)
        {
            var feed = (parts[part] as ISensorPart)?.Feed ?? StockSensors.FeedOf(machine, parts[part]);
            Journal.Write("fed", part, feed.Load(path, rows, channels, microhertz / 1e6, isSound));
            Journal.Flush();
        }

        public static void WatchMemory(this IMachine machine, ulong address, int size)
        {
            Journal.Write("bytes", machine.SystemBus.ReadBytes(address, size));
            Journal.Flush();
        }

        public static void WatchReport(this IMachine machine)
        {
            health.Report();
            Journal.Write("feeds", Feed.States());
            Journal.Flush();
        }

        // With `wakes`, only until the end of the first millisecond in which something happens that a test may wait for.
        public static void WatchRun(this IMachine machine, ulong nanoseconds, bool wakes)
        {
            var emulation = EmulationManager.Instance.CurrentEmulation;
            var hasRun = false;
            Action<Run> note = _ => hasRun = true;
            runs.Ending += note;
            for(hasNews = false; nanoseconds > 0 && !health.HasFaulted && intruders?.Done != true && !(wakes && (hasNews || hasRun));)
            {
                var part = Math.Min(nanoseconds, wakes ? Quantum : 50 * Quantum);
                emulation.RunFor(TimeInterval.FromTicks(part));
                nanoseconds -= part;
                if((uncollected += part) >= CollectEvery)
                {
                    GC.Collect(); // left to itself, .NET lets old garbage grow for minutes
                    uncollected = 0;
                }
                if(!wakes)
                {
                    Journal.Write("time"); // so that the host sees it is alive
                    Journal.Flush();
                }
            }
            runs.Ending -= note;
            Journal.Write("time");
            Journal.Flush();
        }

        // Renode holds a pin low until it is driven, which lights an LED that is wired to the supply. That LED pulls it high.
        private static void ReleaseLeds()
        {
            var pins = parts.Values.OfType<BaseGPIOPort>().SelectMany(port => port.Connections.Values);
            foreach(var pin in pins.Where(pin => pin.Endpoints.Any(end => end.Receiver is ILed led && led.State)))
            {
                pin.Set(true);
            }
        }

        private static void Tell(string kind, params object[] fields)
        {
            Journal.Write(kind, fields);
            Journal.NoteActivity(evenInHandler: kind == "console");
            hasNews = true;
        }

        private static string RoleOf(IPeripheral part) => part switch
        {
            CortexM => "cpu",
            IUART => "uart",
            ILed => "led",
            Button => "button",
            BaseGPIOPort => "port",
            ISensorPart sensor => sensor.Feed.Kind,
            _ => StockSensors.KindOf(part) ?? "other"
        };

        private class Probe : IGPIOReceiver
        {
            public void OnGPIO(int number, bool level)
            {
                if(level != Level)
                {
                    Tell("pin", Name, Level = level);
                }
            }

            public void Reset()
            {
            }

            public string Name;
            public bool Level;
        }

        private static CortexM cpu;
        private static Threads threads;
        private static Tempo tempo;
        private static Health health;
        private static Runs runs;
        private static Intruders intruders;
        private static List<StepTable> tables;
        private static ulong lastPc, uncollected;
        private static bool hasNews;
        private static readonly SortedDictionary<string, IPeripheral> parts = new SortedDictionary<string, IPeripheral>();

        private const ulong Quantum = 1000000, CollectEvery = 10000 * Quantum;
    }
}
