// Tells of accesses to RAM. A page with a trap goes through the bus, which is slow but takes no virtual time.
using System;
using System.Collections.Generic;
using System.Linq;
using Antmicro.Renode.Peripherals.Bus;
using Antmicro.Renode.Peripherals.CPU;
using Antmicro.Renode.Peripherals.Memory;

namespace Antmicro.Renode.Peripherals.Nnrig
{
    public class Trap
    {
        public ulong Start, End;
        public Action OnRead;
        public Action<ulong> OnWrite;
        // Called for each access to something else in its pages.
        public Action OnNeighbour;
    }

    public static class Traps
    {
        public static void Open(CortexM cpu)
        {
            Traps.cpu = cpu;
            pageSize = cpu.PageSize;
        }

        // Renode cannot run code from a trapped page.
        public static void Spare(ulong start, ulong end) => spared.UnionWith(Pages(start, end));

        // The DMA controller that is writing, if it is not the CPU.
        public static IPeripheral Master;

        public static void Set(Trap trap)
        {
            foreach(var page in Pages(trap.Start, trap.End).Where(page => !spared.Contains(page)))
            {
                if(pages.TryGetValue(page, out var others))
                {
                    pages[page] = others.Append(trap).ToArray();
                }
                else if(pages.Count < MostPages && Hook(page))
                {
                    pages[page] = new[] { trap };
                    cpu.SetPageAccessViaIo(page);
                }
            }
        }

        public static void Clear(Trap trap)
        {
            foreach(var page in Pages(trap.Start, trap.End).Where(pages.ContainsKey))
            {
                if((pages[page] = pages[page].Where(other => other != trap).ToArray()).Length == 0)
                {
                    pages.Remove(page);
                    cpu.ClearPageAccessViaIo(page);
                }
            }
        }

        // A DMA transfer, which goes past the bus's hooks.
        public static void Write(IPeripheral master, ulong address, byte[] bytes)
        {
            cpu.Bus.WriteBytes(bytes, address);
            Master = master;
            foreach(var trap in Pages(address, address + (ulong)bytes.Length).Where(pages.ContainsKey).SelectMany(page => pages[page]))
            {
                for(var at = Math.Max(address, trap.Start); trap.OnWrite != null && at < Math.Min(address + (ulong)bytes.Length, trap.End); at++)
                {
                    trap.OnWrite(at);
                }
            }
            Master = null;
        }

        private static IEnumerable<ulong> Pages(ulong start, ulong end)
        {
            for(var page = start & ~(pageSize - 1); page < end; page += pageSize)
            {
                yield return page;
            }
        }

        private static bool Hook(ulong address)
        {
            var found = cpu.Bus.FindMemory(address);
            if(found != null && hooked.Add(found.Peripheral))
            {
                var start = found.RegistrationPoint.Range.StartAddress;
                Hook<byte>(found.Peripheral, start, 1);
                Hook<ushort>(found.Peripheral, start, 2);
                Hook<uint>(found.Peripheral, start, 4);
                Hook<ulong>(found.Peripheral, start, 8);
            }
            return found != null;
        }

        private static void Hook<T>(MappedMemory memory, ulong start, ulong size)
        {
            cpu.Bus.SetHookAfterPeripheralRead<T>(memory, (value, offset) => Spring(start + (ulong)offset, size, false, value));
            cpu.Bus.SetHookBeforePeripheralWrite<T>(memory, (value, offset) => Spring(start + (ulong)offset, size, true, value));
        }

        private static T Spring<T>(ulong address, ulong size, bool isWrite, T value)
        {
            foreach(var trap in pages.TryGetValue(address & ~(pageSize - 1), out var found) ? found : Array.Empty<Trap>())
            {
                if(address + size <= trap.Start || address >= trap.End)
                {
                    trap.OnNeighbour?.Invoke();
                }
                else if(isWrite)
                {
                    trap.OnWrite?.Invoke(address);
                }
                else
                {
                    trap.OnRead?.Invoke();
                }
            }
            return value;
        }

        private static CortexM cpu;
        private static ulong pageSize;
        private static readonly Dictionary<ulong, Trap[]> pages = new Dictionary<ulong, Trap[]>();
        private static readonly HashSet<ulong> spared = new HashSet<ulong>();
        private static readonly HashSet<MappedMemory> hooked = new HashSet<MappedMemory>();

        private const int MostPages = 1000; // Renode's table holds 1,024
    }
}
