// As much of a GDB server as nnrig's runner needs, on a Unix socket.
//
// Renode's own server writes a byte at a time and pauses the emulation at each stop. This one answers from within the
// breakpoint's hook, so that a stop costs next to nothing.
using System;
using System.IO;
using System.Linq;
using System.Net.Sockets;
using System.Text;
using System.Threading;

using Antmicro.Renode.Core;
using Antmicro.Renode.Core.Structure;
using Antmicro.Renode.Peripherals.Bus;
using Antmicro.Renode.Peripherals.CPU;
using Antmicro.Renode.Peripherals.Memory;
using Antmicro.Renode.Time;

namespace Antmicro.Renode.Peripherals.Nnrig
{
    public static class RunnerCommands
    {
        // One line for each Cortex-M, those that run from reset first, and one for each place at which it sees a memory.
        public static string RunnerDescribe(this IMachine machine)
        {
            var lines = new StringBuilder();
            foreach(var cpu in machine.SystemBus.GetCPUs().OfType<CortexM>().OrderBy(each => (each.IsHalted, each.MultiprocessingId)))
            {
                var core = machine.GetLocalName(cpu);
                lines.Append($"core {core} {cpu.Model}\n");
                foreach(var each in machine.SystemBus.GetRegisteredPeripherals(cpu).Where(entry => entry.Peripheral is MappedMemory))
                {
                    var range = each.RegistrationPoint.Range;
                    lines.Append($"memory {core} {machine.GetLocalName(each.Peripheral)} {range.StartAddress} {range.Size}\n");
                }
            }
            return lines.ToString();
        }

        public static void RunnerServe(this IMachine machine, string core, string path)
        {
            var cores = machine.SystemBus.GetCPUs().ToList();
            var cpu = (CortexM)cores.First(each => machine.GetLocalName(each) == core);

            if(machine.SystemBus.WhatIsAt(DwtAddress, cpu)?.Peripheral is IBusPeripheral dwt)
            {
                ((IRegisterablePeripheral<IBusPeripheral, BusRangeRegistration>)machine.SystemBus).Unregister(dwt);
            }
            machine.SystemBus.Register(new InstructionCounter(cpu), new BusRangeRegistration(DwtAddress, 0x1000));

            var emulation = EmulationManager.Instance.CurrentEmulation;
            emulation.MasterTimeSource.AdvanceImmediately = true;
            emulation.MasterTimeSource.Quantum = TimeInterval.FromMilliseconds(10);
            var socket = new Socket(AddressFamily.Unix, SocketType.Stream, ProtocolType.Unspecified);
            socket.Connect(new UnixDomainSocketEndPoint(path));
            var server = new RunnerServer(machine, cpu, socket);
            new Thread(() =>
            {
                server.Serve();
                cores.ForEach(each => each.IsHalted = each != cpu); // only now that it has a PC
                emulation.StartAll();
            }) { IsBackground = true }.Start();
        }

        private const ulong DwtAddress = 0xE0001000;
    }

    // In place of the DWT, which few platforms have.
    public class InstructionCounter : IDoubleWordPeripheral
    {
        public InstructionCounter(CortexM cpu) => this.cpu = cpu;

        public uint ReadDoubleWord(long offset) => offset == 4 ? (uint)cpu.ExecutedInstructions : 0;

        public void WriteDoubleWord(long offset, uint value)
        {
        }

        public void Reset()
        {
        }

        private readonly CortexM cpu;
    }

    public class RunnerServer
    {
        public RunnerServer(IMachine machine, CortexM cpu, Socket socket)
        {
            (bus, this.cpu, this.socket) = (machine.SystemBus, cpu, socket);
            input = new BufferedStream(new NetworkStream(socket), 1 << 16);
            cpu.Halted += halt =>
            {
                if(halt.Reason == HaltReason.Abort)
                {
                    Send("X06");
                }
            };
            machine.ClockSource.AddClockEntry(new ClockEntry(1, 50, HeedInterrupt, machine, "debugger"));
        }

        // Returns when the host lets the core run.
        public void Serve()
        {
            for(var request = Receive(); request != "c"; request = Receive())
            {
                Send(Answer(request[0], request.Substring(1).Split(',', ':', '=')));
            }
        }

        private void HeedInterrupt()
        {
            if(socket.Available > 0)
            {
                Stop("S02");
            }
        }

        private void Stop(string reply)
        {
            Send(reply);
            Serve();
        }

        private string Answer(char kind, string[] fields)
        {
            uint Number(int index) => Convert.ToUInt32(fields[index], 16);
            switch(kind)
            {
            case 'q':
                return fields[0] == "Supported" ? "PacketSize=100000" : "";
            case '?':
                return "S05";
            case 'm' or 'M' when bus.WhatIsAt(Number(0), cpu) == null:
                return "E01";
            case 'm':
                return Convert.ToHexString(Number(1) == 4 ? BitConverter.GetBytes(bus.ReadDoubleWord(Number(0), cpu)) : bus.ReadBytes(Number(0), (int)Number(1), context: cpu));
            case 'M' when Number(1) == 4:
                bus.WriteDoubleWord(Number(0), BitConverter.ToUInt32(Convert.FromHexString(fields[2])), cpu);
                return "OK";
            case 'M':
                bus.WriteBytes(Convert.FromHexString(fields[2]), Number(0), context: cpu);
                return "OK";
            case 'p':
                return Convert.ToHexString(BitConverter.GetBytes((uint)cpu.GetRegister((int)Number(0)).RawValue));
            case 'P':
                var value = BitConverter.ToUInt32(Convert.FromHexString(fields[1]));
                if(Number(0) == Pc)
                {
                    cpu.PC = value | 1;
                }
                else
                {
                    cpu.SetRegister((int)Number(0), value);
                }
                return "OK";
            case 'Z':
                cpu.AddHook(Number(1), (_, _) => Stop("S05"));
                return "OK";
            default:
                return "";
            }
        }

        // Skips acknowledgements and interrupts. Once the host has gone, it waits to be killed.
        private string Receive()
        {
            var request = new StringBuilder();
            while(Next() != '$')
            {
            }
            for(var next = Next(); next != '#'; next = Next())
            {
                request.Append(next);
            }
            Next();
            Next();
            socket.Send(new[] { (byte)'+' });
            return request.ToString();
        }

        private char Next()
        {
            var next = input.ReadByte();
            if(next < 0)
            {
                Thread.Sleep(Timeout.Infinite);
            }
            return (char)next;
        }

        private void Send(string reply)
        {
            var sum = 0;
            foreach(var each in reply)
            {
                sum += each;
            }
            socket.Send(Encoding.ASCII.GetBytes($"${reply}#{sum & 0xFF:x2}"));
        }

        private readonly IBusController bus;
        private readonly CortexM cpu;
        private readonly Socket socket;
        private readonly Stream input;

        private const uint Pc = 15;
    }
}
