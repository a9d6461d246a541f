// Lets time pass while the CPU does nothing but wait for a peripheral. Each access to one is slow to simulate.
using System;
using System.Linq;
using Antmicro.Renode.Core;
using Antmicro.Renode.Peripherals.Bus;
using Antmicro.Renode.Peripherals.CPU;
using Antmicro.Renode.Peripherals.I2C;
using Antmicro.Renode.Peripherals.IRQControllers;
using Antmicro.Renode.Peripherals.Miscellaneous;
using Antmicro.Renode.Time;

namespace Antmicro.Renode.Peripherals.Nnrig
{
    public static class Polling
    {
        public static void Open(IMachine machine, CortexM core)
        {
            (cpu, clock) = (core, (BaseClockSource)machine.ClockSource);
            foreach(var part in machine.SystemBus.GetRegisteredPeripherals().Select(entry => entry.Peripheral).Distinct().Where(part => part is not IMemory))
            {
                var isClock = part is NVIC or DWT or CycleCounter;
                machine.SystemBus.SetHookAfterPeripheralRead<uint>(part, (value, _) => Read(value, isClock));
                machine.SystemBus.SetHookBeforePeripheralWrite<uint>(part, (value, _) =>
                {
                    reads = 0;
                    return value;
                });
            }
        }

        // At 400 kHz.
        public static void WaitForI2c(int bytes) => Wait(22 * (ulong)bytes);

        private static uint Read(uint value, bool isClock)
        {
            if(cpu.OnPossessedThread)
            {
                var executed = cpu.ExecutedInstructions;
                var isSame = isClock || value == last || value == beforeLast;
                reads = isSame && executed - readAt <= LongestLoop ? reads + 1 : 0;
                (beforeLast, last, readAt) = (last, value, executed);
                // Nothing can happen before the next timer.
                Wait(reads > Patience ? Math.Min(clock.NearestLimitIn.Ticks / 1000, isClock ? 5ul : 50ul) : 0);
            }
            return value;
        }

        private static void Wait(ulong microseconds)
        {
            if(microseconds > 0 && cpu.OnPossessedThread)
            {
                cpu.SkipTime(TimeInterval.FromMicroseconds(microseconds));
            }
        }

        private static CortexM cpu;
        private static BaseClockSource clock;
        private static uint last, beforeLast;
        private static ulong readAt;
        private static int reads;

        private const ulong LongestLoop = 48;
        private const int Patience = 300;
    }

    // For one of Renode's I2C controllers, whose bytes take no time.
    public class SlowI2cDevice : II2CPeripheral
    {
        public SlowI2cDevice(II2CPeripheral device) => this.device = device;

        public void Reset() => device.Reset();

        public void FinishTransmission() => device.FinishTransmission();

        public void Write(byte[] data)
        {
            Polling.WaitForI2c(data.Length + 1);
            device.Write(data);
        }

        public byte[] Read(int count = 1)
        {
            Polling.WaitForI2c(count);
            return device.Read(count);
        }

        private readonly II2CPeripheral device;
    }
}
