// One stream of an STM32's DMA controller. With its FIFO on or off, memory gets the peripheral's bytes in their order.
using System;
using System.Collections.Generic;
using System.Linq;
using Antmicro.Renode.Core;

namespace Antmicro.Renode.Peripherals.Nnrig
{
    public class DmaStream
    {
        public DmaStream(IMachine machine, IPeripheral controller, uint beyondReach) => (this.machine, this.controller, this.beyondReach) = (machine, controller, beyondReach);

        public GPIO Interrupt { get; } = new GPIO();

        public uint Flags { get; private set; }

        public bool IsEnabled => Has(Enabled);

        public uint Channel => registers[Control] >> 25 & 7;

        public int ItemSize => 1 << (int)(registers[Control] >> 11 & 3);

        // The items that it takes before its next interrupt.
        public int Room => (int)(Has(HalfInterrupt) && registers[Count] > total / 2 ? registers[Count] - total / 2 : registers[Count]);

        public void Reset()
        {
            Array.Clear(registers);
            Clear(Flags);
        }

        public uint Read(long offset) => registers[offset / 4];

        public void Write(long offset, uint value)
        {
            var wasEnabled = IsEnabled;
            registers[offset / 4] = value;
            if(IsEnabled && !wasEnabled)
            {
                Begin();
            }
            Clear(0);
        }

        public void Clear(uint flags)
        {
            Flags &= ~flags;
            // Each flag lies one bit above its enable.
            Interrupt.Set((Flags >> 1 & registers[Control] & 0x1E) != 0);
        }

        // From the peripheral. It reaches memory by Flush(). `filled` is told where a buffer ends, and its bytes.
        public void Put(uint item, Action<ulong, long> filled = null)
        {
            pendingAt = pending.Count == 0 ? Address : pendingAt;
            for(var i = 0; i < ItemSize; i++)
            {
                pending.Add((byte)(item >> 8 * i));
            }
            if(Room == 1 || !Has(MemoryIncrements))
            {
                Flush();
                filled?.Invoke(Address + (ulong)ItemSize, Has(MemoryIncrements) ? ItemSize * total / (Has(HalfInterrupt) ? 2 : 1) : 0);
            }
            Advance();
        }

        public void Flush()
        {
            if(pending.Count > 0)
            {
                Traps.Write(controller, pendingAt, pending.ToArray());
            }
            pending.Clear();
        }

        // For the peripheral.
        public uint Take()
        {
            var item = Load(Address);
            Advance();
            return item;
        }

        private bool Has(uint bit) => (registers[Control] & bit) != 0;

        private uint Buffer => registers[Has(DoubleBuffered) && Has(AtSecondBuffer) ? SecondBuffer : FirstBuffer];

        private ulong Address => Buffer + (Has(MemoryIncrements) ? (total - registers[Count]) * (ulong)ItemSize : 0);

        private uint Load(ulong address) => ItemSize switch
        {
            1 => machine.SystemBus.ReadByte(address),
            2 => machine.SystemBus.ReadWord(address),
            _ => machine.SystemBus.ReadDoubleWord(address)
        };

        private void Begin()
        {
            total = registers[Count] &= 0xFFFF;
            var (direction, other) = (registers[Control] >> 6 & 3, registers[Peripheral]);
            if(Buffer >> 20 == beyondReach >> 20)
            {
                Journal.Complain(controller, $"it cannot reach 0x{Buffer:x8}, which is in the core's own RAM. Use a buffer in another RAM");
                Flags |= TransferError;
            }
            if(total == 0 || Buffer >> 20 == beyondReach >> 20)
            {
                registers[Control] &= ~Enabled;
            }
            else if(machine.SystemBus.WhatIsAt(other)?.Peripheral is IDmaClient client)
            {
                client.ServeDma();
            }
            else if(direction != 0)
            {
                foreach(var index in Enumerable.Range(0, (int)total))
                {
                    Move(direction, other + (Has(PeripheralIncrements) ? (ulong)(index * ItemSize) : 0));
                }
            }
        }

        private void Move(uint direction, ulong other)
        {
            if(direction == MemoryToMemory)
            {
                Put(Load(other));
            }
            else
            {
                machine.SystemBus.WriteDoubleWord(other, Take());
            }
        }

        private void Advance()
        {
            Flags |= --registers[Count] == 0 ? Complete : registers[Count] == total / 2 ? HalfComplete : 0;
            if(registers[Count] == 0 && (Has(Circular) || Has(DoubleBuffered)))
            {
                registers[Count] = total;
                registers[Control] ^= Has(DoubleBuffered) ? AtSecondBuffer : 0;
            }
            registers[Control] &= registers[Count] == 0 ? ~Enabled : ~0u;
            Clear(0);
        }

        private uint total;
        private ulong pendingAt;
        private readonly IMachine machine;
        private readonly IPeripheral controller;
        private readonly uint beyondReach;
        private readonly uint[] registers = new uint[6];
        private readonly List<byte> pending = new List<byte>();

        private const int Control = 0, Count = 1, Peripheral = 2, FirstBuffer = 3, SecondBuffer = 4;
        private const uint Enabled = 1, HalfInterrupt = 1 << 3, Circular = 1 << 8, PeripheralIncrements = 1 << 9, MemoryIncrements = 1 << 10;
        private const uint DoubleBuffered = 1 << 18, AtSecondBuffer = 1 << 19, MemoryToMemory = 2;
        private const uint TransferError = 1 << 3, HalfComplete = 1 << 4, Complete = 1 << 5;
    }
}
